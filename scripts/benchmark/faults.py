"""Ordinary nvcc programs with one fault each: is it named, and what does its cure save?"""

import contextlib
import os
import pty
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .table import Row
from .tools import Bench

TOLERANCE = 0.25
TERMINAL_BYTES_PER_MS = 100
BUILDS = {"release": (), "debug": ("-G",), "spilling": ("-maxrregcount=32",)}


@dataclass(frozen=True)
class Form:
    """One way to run the program."""

    arguments: str
    build: str = "release"
    variables: dict[str, str] = field(default_factory=dict)
    has_neighbour: bool = False


@dataclass(frozen=True)
class Fault:
    what: str
    finding: str
    faulty: Form
    cured: Form


def edited(what: str, finding: str, name: str) -> Fault:
    return Fault(what, finding, Form(name), Form(f"{name} cured"))


BLOCKING = Form("tiny", variables={"CUDA_LAUNCH_BLOCKING": "1"})
FAULTS = [
    edited("a line a frame to a slow terminal", "console-stall", "console"),
    edited("a query in every frame", "hot-query", "query"),
    Fault("`CUDA_LAUNCH_BLOCKING=1`", "launch-blocking", BLOCKING, Form("tiny")),
    edited("tiny kernels, against a graph", "launch-bound", "tiny"),
    edited("a wait after every launch", "sync-heavy", "sync"),
    edited("host work between frames", "host-bound", "host"),
    Fault("`-G`", "debug-build", Form("compute", "debug"), Form("compute")),
    Fault("`-maxrregcount=32`", "register-spill", Form("compute", "spilling"), Form("compute")),
    Fault("a busy neighbour", "gpu-contention", Form("long", has_neighbour=True), Form("long")),
    edited("allocate and free in the loop", "alloc-churn", "allocate"),
    edited("a Thrust vector in the loop", "alloc-churn", "thrust"),
    edited("an FFT plan in the loop", "setup-in-loop", "plan"),
    edited("pageable uploads", "pageable-copy", "pageable"),
    edited("256-byte copies", "small-copies", "small"),
    edited("2,048 threads a block", "failed-call", "block"),
]


@contextlib.contextmanager
def slow_terminal() -> Iterator[int]:
    screen, writer = pty.openpty()

    def read() -> None:
        with contextlib.suppress(OSError):
            while os.read(screen, TERMINAL_BYTES_PER_MS):
                time.sleep(0.001)
        os.close(screen)

    threading.Thread(target=read, daemon=True).start()
    try:
        yield writer
    finally:
        os.close(writer)


class Stage:
    """The program in each build, and ways to run it."""

    def __init__(self, bench: Bench) -> None:
        def build(name: str) -> str:
            flags = ("-arch=native", "-g", "-lcufft", *BUILDS[name])
            return bench.build("nvcc", "faults.cu", *flags, name=name)

        self.bench = bench
        with ThreadPoolExecutor() as pool:
            self.programs = dict(zip(BUILDS, pool.map(build, BUILDS), strict=True))

    def command(self, form: Form) -> list[str]:
        return [self.programs[form.build], *form.arguments.split()]

    def run(self, form: Form, *prefix: str | Path) -> str:
        """What it printed on stderr."""
        with contextlib.ExitStack() as stack:
            if form.has_neighbour:
                neighbour = stack.enter_context(subprocess.Popen(self.command(Form("neighbour"))))
                stack.callback(neighbour.kill)
                time.sleep(1)
            return subprocess.run(
                [*prefix, *self.command(form)],
                env=os.environ | form.variables,
                stdout=stack.enter_context(slow_terminal()),
                stderr=subprocess.PIPE,
                text=True,
                check=True,
            ).stderr

    def bare_ns(self, form: Form, runs: int) -> float:
        return statistics.median(float(self.run(form)) for _ in range(runs))

    def record(self, form: Form) -> Path:
        trace = self.bench.folder()
        self.run(form, self.bench.cuwhy, "run", "-o", trace)
        return trace


@dataclass
class Diagnosis:
    saved_ns: float
    first: str
    lost_ns: float | None
    after_cure: list[str]


def diagnose(stage: Stage, fault: Fault, runs: int) -> Diagnosis:
    saved = stage.bare_ns(fault.faulty, runs) - stage.bare_ns(fault.cured, runs)
    *faulty, cured = (
        stage.bench.ask("report", stage.record(form))
        for form in [fault.faulty] * runs + [fault.cured]
    )
    nothing: Any = {"id": "nothing", "lost_ns": None}
    firsts = [next(iter(report["findings"]), nothing) for report in faulty]
    wrong = [it for it in firsts if it["id"] != fault.finding]
    first = wrong[0] if wrong else sorted(firsts, key=lambda it: it["lost_ns"] or 0)[runs // 2]
    return Diagnosis(saved, first["id"], first["lost_ns"], [it["id"] for it in cured["findings"]])


def faults(bench: Bench, effort: int) -> Iterator[Row]:
    if not bench.has_gpu:
        yield Row("faults and their cures", verdict="skipped: no GPU or nvcc")
        return
    stage = Stage(bench)
    for fault in FAULTS:
        found = diagnose(stage, fault, 2 * effort - 1)
        is_right = found.first == fault.finding and fault.finding not in found.after_cure
        told = f"`{found.first}`"
        if found.lost_ns is not None:
            error = found.lost_ns / found.saved_ns - 1
            told += f", {found.lost_ns / 1e6:,.0f} ms ({error:+.0%})"
            is_right &= abs(error) <= TOLERANCE
        yield Row(
            fault.what,
            f"the cure saves {found.saved_ns / 1e6:,.0f} ms",
            f"{told}; cured: {', '.join(found.after_cure) or 'nothing'}",
            target=f"`{fault.finding}`, within {TOLERANCE:.0%}",
            verdict="met" if is_right else "MISSED",
        )
