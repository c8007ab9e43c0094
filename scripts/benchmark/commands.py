"""Times the commands that read traces, on a small trace, a large one and a job of many ranks."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .table import Row
from .tools import BARE, Bench

RANKS = 1000
FILLERS = 1000
# Each step is 202 events. These make the 5 million of the target, and nearly fill a rank's 3 MiB.
FULL_STEPS = 26_000
RANK_STEPS = 1650
COMMANDS = [
    "report {trace} --format json -o {out}",
    "report {trace} -o {out}",
    "report {trace} --format markdown --redact -o {out}",
    "report {trace} --format html -o {out}",
    "report {trace} --last 100ms -o {out}",
    "compare {trace} {trace} -o {out}",
    "check {trace}",
    "top {trace} --last 100ms",
    "export {trace} --format perfetto -o {out}",
    "export {trace} --format parquet -o {out}",
]


def record(bench: Bench, ranks: int, steps: int, *flags: str) -> Path:
    driver = bench.simulated["LD_LIBRARY_PATH"]
    program = bench.build("cc", "steps.c", *flags, "-L", driver, "-lcuda")
    trace = bench.folder()
    for rank in range(ranks):
        variables = bench.simulated | {"CUWHY_DIR": str(trace), "RANK": str(rank)}
        bench.start(bench.preload, [program, str(steps)], variables, subprocess.DEVNULL).wait()
    return trace


def events(bench: Bench, trace: Path) -> int:
    processes = bench.ask("report", trace)["processes"]
    return sum(process["timeline"]["events"] for process in processes)


def cost(bench: Bench, line: str, trace: Path, runs: int) -> tuple[float, float]:
    """The median's seconds, and its peak memory in MB."""
    samples = []
    for _ in range(runs):
        folder = bench.folder()
        words = [word.format(trace=trace, out=folder / "out") for word in line.split()]
        start = time.perf_counter()
        child = bench.start(BARE, [str(bench.cuwhy), *words], {}, subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        samples.append((time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6))
        shutil.rmtree(folder)
        if status:
            raise RuntimeError(f"cuwhy {line} failed")
    return sorted(samples)[len(samples) // 2]


def rows(
    bench: Bench, what: str, trace: Path, lines: list[str], runs: int, limit: tuple[int, int] | None
) -> Iterator[Row]:
    for line in lines:
        seconds, megabytes = cost(bench, line, trace, runs)
        name = line.replace(" {trace}", "").replace(" -o {out}", "")
        row = Row(f"`{name}`, {what}", cuwhy=f"{seconds:.3g} s, {megabytes:.0f} MB")
        if limit and line.startswith("report"):
            row.target = "{} s, {} MB".format(*limit)
            row.verdict = "met" if seconds <= limit[0] and megabytes <= limit[1] else "MISSED"
        yield row


def report(bench: Bench, effort: int) -> Iterator[Row]:
    for steps, limit in ((10, None), (FULL_STEPS, (1, 300))):
        trace = record(bench, 1, steps)
        what = f"{events(bench, trace):,} events"
        yield from rows(bench, what, trace, COMMANDS, 2 * effort - 1, limit)


def many_ranks(bench: Bench, effort: int) -> Iterator[Row]:
    trace = record(bench, RANKS, RANK_STEPS)
    what = f"{RANKS:,} ranks, {events(bench, trace):,} events"
    lines = [line for line in COMMANDS if line.startswith(("report", "top")) or "parquet" in line]
    yield from rows(bench, what, trace, lines, effort - 1 or 1, (10, 500))


def symbols(bench: Bench, effort: int) -> Iterator[Row]:
    """The binary is made large by linking many copies of one object."""
    source = bench.scratch / "filler.c"
    body = "(int *x) {\n for (int i = 0; i < *x; i++)\n x[i + 1] += i;\n}\n"
    source.write_text("".join(f"__attribute__((used)) static void f{n}{body}" for n in range(2000)))
    filler = bench.build("cc", str(source), "-c", "-g", "-O0", name="filler.o")
    trace = record(bench, 1, 10, "-g", *[filler] * FILLERS)
    what = f"lines from a binary of {(bench.scratch / 'steps').stat().st_size / 1e6:.0f} MB"
    yield from rows(bench, what, trace, COMMANDS[:1], 2 * effort - 1, None)
