"""Is the sampled time on the GPU true, and do healthy programs go without a warning?"""

import importlib.util
import sys
from collections.abc import Iterator

from .table import Row
from .tools import ROOT, Bench

PROGRAMS = ROOT / "tests/programs/gpu"
TOLERANCE = 0.05
HEALTHY = {"torch": "torch_compile.py", "jax": "jax_train.py", "cupy": "cupy_solve.py"}


def gpu_time(bench: Bench, effort: int) -> Iterator[Row]:
    if not bench.has_gpu:
        yield Row("sampled time on the GPU", verdict="skipped: no GPU or nvcc")
        return
    program = bench.build("nvcc", str(PROGRAMS / "timing.cu"), "-arch=native")
    exact = bench.ask("report", bench.record(program, options=["--gpu=exact"]))["kernels"]
    truths = {it["name"]: it["gpu_ns"] for it in exact if it["gpu_timing"] == "exact"}
    reports = [bench.ask("report", bench.record(program)) for _ in range(effort)]
    kernels = [kernel for report in reports for kernel in report["kernels"]]
    for kind, what in (("steady", "steady kernels over 20 µs"), ("varying", "varying kernels")):
        pairs = [(it, truths[it["name"]]) for it in kernels if it["name"].startswith(kind)]
        errors = [it["gpu_ns"] / truth - 1 for it, truth in pairs]
        if kind == "steady":
            target, holds = f"within {TOLERANCE:.0%}", max(map(abs, errors)) <= TOLERANCE
        else:
            target = "inside the stated range"
            holds = all(it["gpu_range_ns"][0] <= ns <= it["gpu_range_ns"][1] for it, ns in pairs)
        yield Row(
            f"sampled time of {what}, against CUPTI's",
            cuwhy=f"{min(errors):+.1%} to {max(errors):+.1%}",
            target=target,
            verdict="met" if holds else "MISSED",
        )


def healthy(bench: Bench, _effort: int) -> Iterator[Row]:
    if not bench.has_gpu:
        yield Row("warnings on healthy programs", verdict="skipped: no GPU or nvcc")
        return
    commands = {"nvcc": [bench.build("nvcc", str(PROGRAMS / "healthy.cu"), "-arch=native")]}
    for package, script in HEALTHY.items():
        if importlib.util.find_spec(package):
            commands[package] = [sys.executable, str(PROGRAMS / script)]
    warnings = [
        f"{name}: `{finding['id']}`"
        for name, command in commands.items()
        for finding in bench.ask("report", bench.record(*command))["findings"]
        if finding["severity"] != "note"
    ]
    yield Row(
        f"warnings on healthy programs: {', '.join(commands)}",
        cuwhy="; ".join(warnings) or "none",
        target="none",
        verdict="MISSED" if warnings else "met",
    )
