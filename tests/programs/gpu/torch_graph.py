"""Captures a transformer in a graph and replays it, under torch.profiler if asked."""

import contextlib
import sys

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(256, 8, device="cuda", dtype=torch.half).eval()
tokens = torch.randn(8, 1, 256, device="cuda", dtype=torch.half)
graph = torch.cuda.CUDAGraph()
profiled = "--profile" in sys.argv
with torch.no_grad(), torch.profiler.profile() if profiled else contextlib.nullcontext() as profile:
    for _ in range(200):
        layer(tokens)
    with torch.cuda.graph(graph):
        result = layer(tokens)
    for _ in range(50):
        graph.replay()
    print(result.float().abs().sum().item())
if profiled:
    assert any(event.device_time_total > 0 for event in profile.key_averages())
