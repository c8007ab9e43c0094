"""A compiled model whose steps are replayed as CUDA graphs."""

import torch

torch.manual_seed(0)
layers = [part for _ in range(4) for part in (torch.nn.Linear(2048, 2048), torch.nn.GELU())]
model = torch.compile(torch.nn.Sequential(*layers).cuda().half(), mode="reduce-overhead")
inputs = torch.randn(4096, 2048, device="cuda", dtype=torch.half)
with torch.no_grad():
    for _ in range(2000):
        result = model(inputs)
print(f"{result.float().abs().mean().item():.3f}")
