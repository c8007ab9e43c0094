"""One function for each group of targets. Each yields rows of the result table."""

import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

from .accuracy import gpu_time, healthy
from .commands import many_ranks, report, symbols
from .faults import faults
from .measure import (
    Estimate,
    Result,
    Samples,
    against_bare,
    against_itself,
    in_lockstep,
    whole_runs,
)
from .table import Row
from .tools import BARE, PROGRAMS, TORCH_PROFILER, Bench, Tool
from .verdicts import verdicts

MIB = 1 << 20
NSYS = "Nsight Systems"
UNITS = {"ns": 1.0, "ms": 1e6}


def verdict(estimate: Estimate, limit: float | None) -> str:
    if limit is None:
        return ""
    if estimate.value > limit:
        return "MISSED"
    return "met" if estimate.value + estimate.margin <= limit else "met, within the noise"


def compare(what: str, result: Result, unit: str, limit: float | None) -> Row:
    """A row of added times. The limit is a share of the bare time, as `%` shows them all."""
    scale = result.bare / UNITS[unit] if unit in UNITS else 100

    def show(estimate: Estimate) -> str:
        value = estimate.value * scale
        digits = 0 if abs(value) > 30 else 1 + (abs(value) < 3)
        return f"{value:+,.{digits}f} ± {estimate.margin * scale:.{digits}f} {unit}"

    peers = [f"{tool} {show(added)}" for tool, added in result.added.items() if tool != "cuwhy"]
    return Row(
        what,
        f"{result.bare:,.0f} ns" if result.bare < 1e5 else f"{result.bare / 1e6:,.2f} ms",
        show(result.added["cuwhy"]),
        "; ".join(sorted(peers)),
        "" if limit is None else f"{limit * scale:,.3g} {unit}",
        verdict(result.added["cuwhy"], limit),
    )


def at_most(what: str, samples: Samples, unit: str, limit_ns: float | None) -> Row:
    result = against_bare(samples)
    return compare(what, result, unit, limit_ns and limit_ns / result.bare)


def part_of_nsys(result: Result, divisor: int) -> float | None:
    return result.added[NSYS].value / divisor if NSYS in result.added else None


def on_gpu(
    bench: Bench,
    command: list[str],
    peers: list[Tool],
    jobs: list[str],
    rounds: int,
    processes: tuple[int, int],
    more: dict[str, str] | None = None,
) -> list[Result]:
    """cuwhy against itself switched off, and then the peers against bare processes.

    `processes` says how many run with cuwhy, and how many with each peer.
    """
    variables = {"BENCH_SWITCH": bench.switch} | (more or {})
    own = in_lockstep(bench, command, [bench.preload] * processes[0], jobs, rounds, variables)
    results = [against_itself(own[job]) for job in jobs]
    if peers and bench.with_peers:
        others = in_lockstep(bench, command, [BARE, *peers] * processes[1], jobs, 7, variables)
        for result, job in zip(results, jobs, strict=True):
            result.added |= against_bare(others[job]).added
    return results


def calls(bench: Bench, effort: int) -> Iterator[Row]:
    if not bench.has_gpu:
        yield Row("a launch and a query through the runtime", verdict="skipped: no GPU or nvcc")
        return
    jobs = ["launch", "wait", "query"]
    peers = bench.nsys + bench.cupti
    processes = (6 * effort, 4 * effort)
    launch, wait, query = on_gpu(bench, [bench.runtime_program], peers, jobs, 7, processes)
    yield compare("a kernel launch", launch, "ns", part_of_nsys(launch, 10))
    yield compare("a launch and a wait", wait, "ns", None)
    yield compare("a trivial query through the runtime", query, "ns", part_of_nsys(query, 20))


def width(bench: Bench, effort: int) -> Iterator[Row]:
    if not bench.has_gpu:
        yield Row("other calls, many threads and --gpu exact", verdict="skipped: no GPU or nvcc")
        return
    jobs = {
        "graph": "a launch of a graph of 10 kernels",
        "upload": "an asynchronous upload of 1 KiB",
        "download": "a blocking download of 1 KiB",
        "allocate": "an allocation and its free",
    } | {str(count): f"a launch, among threads: {count}" for count in (1, 4, 16)}
    command, variables = [bench.runtime_program], {"BENCH_WIDTH": "1"}
    results = on_gpu(bench, command, bench.nsys, list(jobs), 3 * effort, (6, 3), variables)
    for what, result in zip(jobs.values(), results, strict=True):
        yield compare(what, result, "ns", None)
    exact = replace(bench.preload, variables=bench.preload.variables | {"CUWHY_GPU": "exact"})
    # The switch would turn cuwhy off, and leave CUPTI on.
    samples = in_lockstep(bench, command, [BARE, exact] * 3, ["launch"], 7, {"BENCH_STAY_ON": "1"})
    yield at_most("a kernel launch, with `--gpu exact`", samples["launch"], "ns", None)


def first_launch(bench: Bench, effort: int) -> Iterator[Row]:
    what = "`import torch` and a first launch, report included"
    if not bench.has_gpu or not importlib.util.find_spec("torch"):
        yield Row(what, verdict="skipped: no GPU or PyTorch")
        return
    command = [sys.executable, "-c", "import torch; torch.ones(1, device='cuda').item()"]
    whole_runs(bench, command, [BARE])
    yield at_most(what, whole_runs(bench, command, [BARE, bench.launcher] * 4 * effort), "ms", None)


def pytorch(bench: Bench, effort: int) -> Iterator[Row]:
    what = "a launch-bound PyTorch step"
    if not bench.has_gpu or not importlib.util.find_spec("torch"):
        yield Row(what, verdict="skipped: no GPU or PyTorch")
        return
    command = [sys.executable, str(PROGRAMS / "torch_step.py")]
    peers = [*bench.nsys, *bench.cupti, TORCH_PROFILER]
    [result] = on_gpu(bench, command, peers, ["step"], 24, (6 * effort, 3))
    yield compare(what, result, "%", 0.02)


def whole_run(bench: Bench, effort: int) -> Iterator[Row]:
    what = "a whole run, report included"
    if not bench.has_gpu:
        yield Row(what, verdict="skipped: no GPU or nvcc")
        return
    tools = [BARE, bench.launcher] * 5 * effort + bench.nsys * 3
    result = against_bare(whole_runs(bench, [bench.runtime_program], tools))
    yield compare(what, result, "ms", part_of_nsys(result, 10))


def host(bench: Bench, effort: int) -> Iterator[Row]:
    true = [shutil.which("true") or "true"]
    samples = whole_runs(bench, true, [BARE, bench.preload] * 200 * effort)
    yield at_most("a process that uses no CUDA", samples, "ms", 1e6)
    jobs = ["launch", "query", "printf", "write"]
    crew = [BARE, bench.preload] * 4 * effort
    results = in_lockstep(bench, [bench.driver_program], crew, jobs, 15, bench.simulated)
    yield at_most("a driver launch, simulated", results["launch"], "ns", None)
    yield at_most("a trivial driver query, simulated", results["query"], "ns", None)
    # One printf in a few hundred flushes the buffer, and that write is timed.
    row = at_most("a buffered printf", results["printf"], "ns", 1.0)
    yield replace(row, target="nothing (under 1 ns)")
    yield at_most("a real write", results["write"], "ns", 100.0)


def memory(bench: Bench, _effort: int) -> Iterator[Row]:
    for threads in (1, 256):
        command = [bench.driver_program, str(threads), "100"]
        bare, recorded = (
            int(bench.start(tool, command, bench.simulated, subprocess.PIPE).communicate()[0])
            for tool in (BARE, bench.preload)
        )
        limit = 16 * MIB + threads * MIB / 4
        yield Row(
            f"resident memory, timeline included, threads: {threads}",
            f"{bare / MIB:.1f} MiB",
            f"{(recorded - bare) / MIB:+.1f} MiB",
            target=f"{limit / MIB:.1f} MiB",
            verdict=verdict(Estimate(recorded - bare, 0), limit),
        )


GROUPS: dict[str, Callable[[Bench, int], Iterator[Row]]] = {
    "calls": calls,
    "pytorch": pytorch,
    "whole-run": whole_run,
    "host": host,
    "memory": memory,
    "width": width,
    "first-launch": first_launch,
    "report": report,
    "ranks": many_ranks,
    "symbols": symbols,
    "gpu-time": gpu_time,
    "healthy": healthy,
    "faults": faults,
    "verdicts": verdicts,
}
