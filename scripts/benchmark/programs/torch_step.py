"""A launch-bound PyTorch step: a 12-layer transformer on 8 tokens, in half precision."""

import contextlib
import ctypes
import os
import socket
import statistics
import time

import torch

PAIRS = 8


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

    def turn() -> str:
        if not switch(1):
            ns_each(2)
            return str(ns_each(PAIRS))
        times: tuple[list[float], list[float]] = ([], [])
        for on in [0, 1, 1, 0] * (PAIRS // 2):
            switch(on)
            ns_each(2)
            times[on].append(ns_each(2))
        bare = statistics.median(times[0])
        return (
            f"{bare * statistics.median(on / off for off, on in zip(*times, strict=True))} {bare}"
        )

    switch = ctypes.CDLL(os.environ["BENCH_SWITCH"]).switch_cuwhy
    profiled = "BENCH_TORCH_PROFILER" in os.environ
    with torch.no_grad(), torch.profiler.profile() if profiled else contextlib.nullcontext():
        ns_each(20)
        switch(1)
        os.sched_setaffinity(0, {int(os.environ["BENCH_CORE"])})
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(os.environ["BENCH_SOCKET"])
            while line.recv(32):
                line.send(turn().encode())
        # The profiler would now spend many seconds on results that nobody reads.
        if profiled:
            os._exit(0)


main()
