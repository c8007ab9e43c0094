"""One function for each group of targets. Each yields rows of the result table."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from .measure import Estimate, Samples, added, in_lockstep, pooled, whole_runs
from .tools import BARE, PROGRAMS, TORCH_PROFILER, Bench, succeeds

MIB = 1 << 20
NSYS = "Nsight Systems"
UNITS = {"ns": 1.0, "ms": 1e6}


@dataclass
class Row:
    what: str
    bare: str = ""
    cuwhy: str = ""
    peers: str = ""
    target: str = ""
    verdict: str = ""


def verdict(estimate: Estimate, limit: float | None) -> str:
    if limit is None:
        return ""
    if estimate.value > limit:
        return "MISSED"
    return "met" if estimate.value + estimate.margin <= limit else "met, within the noise"


def compare(what: str, samples: Samples, unit: str, limit: float | None) -> Row:
    """A row of added times. The limit is in nanoseconds, and `%` shows shares of the bare time."""
    bare = statistics.mean(samples["bare"])
    size = UNITS.get(unit, bare / 100)

    def show(tool: str) -> str:
        estimate = added(samples, tool)
        digits = 0 if abs(estimate.value) > 100 * size else 1 + (abs(estimate.value) < size)
        return f"{estimate.value / size:+,.{digits}f} ± {estimate.margin / size:.{digits}f} {unit}"

    peers = [f"{tool} {show(tool)}" for tool in samples if tool not in ("bare", "cuwhy")]
    return Row(
        what,
        f"{bare:,.0f} ns" if bare < 1e5 else f"{bare / 1e6:,.2f} ms",
        show("cuwhy"),
        "; ".join(sorted(peers)),
        "" if limit is None else f"{limit / size:,.3g} {unit}",
        verdict(added(samples, "cuwhy"), limit),
    )


def part_of_nsys(samples: Samples, divisor: int) -> float | None:
    return added(samples, NSYS).value / divisor if NSYS in samples else None


def calls(bench: Bench, effort: int) -> Iterator[Row]:
    if not bench.has_gpu:
        yield Row("a launch and a query through the runtime", verdict="skipped: no GPU or nvcc")
        return
    crew = [BARE, bench.preload] * 8
    peers = (bench.nsys + bench.cupti) * 3
    command, jobs = [bench.runtime_program], ["launch", "wait", "query"]
    batches = [
        in_lockstep(bench, command, crew + (peers if batch == 0 else []), jobs, 9, {})
        for batch in range(effort)
    ]
    launch, wait, query = (pooled([batch[job] for batch in batches]) for job in jobs)
    yield compare("a kernel launch", launch, "ns", part_of_nsys(launch, 10))
    yield compare("a launch and a wait", wait, "ns", None)
    yield compare("a trivial query through the runtime", query, "ns", part_of_nsys(query, 20))


def pytorch(bench: Bench, effort: int) -> Iterator[Row]:
    what = "a launch-bound PyTorch step"
    if not bench.has_gpu or not succeeds(sys.executable, "-c", "import torch"):
        yield Row(what, verdict="skipped: no GPU or PyTorch")
        return
    crew = [BARE, bench.preload] * 10
    peers = [*bench.nsys, *bench.cupti, TORCH_PROFILER] * 2
    command = [sys.executable, str(PROGRAMS / "torch_step.py")]
    batches = [
        in_lockstep(bench, command, crew + (peers if batch == 0 else []), ["step"], 21, {})["step"]
        for batch in range(effort)
    ]
    samples = pooled(batches)
    yield compare(what, samples, "%", statistics.mean(samples["bare"]) * 0.02)


def whole_run(bench: Bench, effort: int) -> Iterator[Row]:
    what = "a whole run, report included"
    if not bench.has_gpu:
        yield Row(what, verdict="skipped: no GPU or nvcc")
        return
    tools = [BARE, bench.launcher] * 5 * effort + bench.nsys * 3
    samples = whole_runs(bench, [bench.runtime_program], tools)
    yield compare(what, samples, "ms", part_of_nsys(samples, 10))


def host(bench: Bench, effort: int) -> Iterator[Row]:
    true = [shutil.which("true") or "true"]
    samples = whole_runs(bench, true, [BARE, bench.preload] * 200 * effort)
    yield compare("a process that uses no CUDA", samples, "ms", 1e6)
    jobs = ["launch", "query", "printf", "write"]
    crew = [BARE, bench.preload] * 4 * effort
    results = in_lockstep(bench, [bench.driver_program], crew, jobs, 15, bench.simulated)
    yield compare("a driver launch, simulated", results["launch"], "ns", None)
    yield compare("a trivial driver query, simulated", results["query"], "ns", None)
    # One printf in a few hundred flushes the buffer, and that write is timed.
    row = compare("a buffered printf", results["printf"], "ns", 1.0)
    yield replace(row, target="nothing (under 1 ns)")
    yield compare("a real write", results["write"], "ns", 100.0)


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


def report(bench: Bench, _effort: int) -> Iterator[Row]:
    trace = str(bench.folder())
    record = [str(bench.cuwhy), "run", "-o", trace, bench.driver_program, "2", "2600000"]
    bench.start(BARE, record, bench.simulated, subprocess.DEVNULL).wait()
    start = time.perf_counter()
    command = [str(bench.cuwhy), "report", trace, "--format", "json", "-o", f"{trace}/report"]
    peak = os.wait4(bench.start(BARE, command, {}, subprocess.DEVNULL).pid, 0)[2].ru_maxrss * 1024
    seconds = time.perf_counter() - start
    with open(f"{trace}/report") as file:
        events = json.load(file)["processes"][0]["timeline"]["events"]
    yield Row(
        f"a report on {events / 1e6:.1f} million events",
        cuwhy=f"{seconds:.2f} s, at most {peak / 1e6:.0f} MB",
        target="1 s, 300 MB",
        verdict="met" if seconds <= 1 and peak <= 300e6 else "MISSED",
    )


GROUPS: dict[str, Callable[[Bench, int], Iterator[Row]]] = {
    "calls": calls,
    "pytorch": pytorch,
    "whole-run": whole_run,
    "host": host,
    "memory": memory,
    "report": report,
}
