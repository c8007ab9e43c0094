"""A launch-bound PyTorch step: a 12-layer transformer on 8 tokens, in half precision."""

import contextlib
import os
import socket
import time

import torch

STEPS = 8


def main() -> None:
    layer = torch.nn.TransformerEncoderLayer(512, 8, device="cuda", dtype=torch.half)
    model = torch.nn.TransformerEncoder(layer, 12, enable_nested_tensor=False).eval()
    tokens = torch.randn(8, 1, 512, device="cuda", dtype=torch.half)

    def ns_each(steps: int) -> float:
        start = time.perf_counter_ns()
        for _ in range(steps):
            model(tokens)
            torch.cuda.synchronize()
        return (time.perf_counter_ns() - start) / steps

    profiled = "BENCH_TORCH_PROFILER" in os.environ
    with torch.no_grad(), torch.profiler.profile() if profiled else contextlib.nullcontext():
        ns_each(20)
        os.sched_setaffinity(0, {int(os.environ["BENCH_CORE"])})
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(os.environ["BENCH_SOCKET"])
            while line.recv(32):
                ns_each(2)
                line.send(str(ns_each(STEPS)).encode())
        # The profiler would now spend many seconds on results that nobody reads.
        if profiled:
            os._exit(0)


main()
