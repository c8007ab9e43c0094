"""An autotuned Triton kernel."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": block}) for block in (256, 1024)], key=[])
@triton.jit
def add(first, second, result, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(result + offsets, tl.load(first + offsets) + tl.load(second + offsets))


values = torch.arange(1 << 20, device="cuda")
result = torch.empty_like(values)
for _ in range(100):
    add[lambda options: (len(values) // options["BLOCK"],)](values, values, result)
print(result.sum().item())
