"""Are `compare`, `check` and `prove` right about the programs of `faults.cu`?"""

import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .faults import FAULTS, Form, Stage
from .table import Row
from .tools import ROOT, Bench

OLD_RUNTIME = ROOT / "target/tools/cuda12/nvidia/cuda_runtime/lib/libcudart.so.12"
COMPARED = ["debug-build", "register-spill", "gpu-contention", "failed-call"]
PROVED = ["console-stall", "hot-query", "launch-blocking"]
PROOF_TOLERANCE = 0.15
TWINS = [
    "tiny",
    "sync",
    "long",
    "host",
    "query",
    "allocate",
    "plan",
    "pageable",
    "small",
    "console",
]


def compared(stage: Stage, what: str, cause: str, before: Path, after: Path) -> Row:
    comparison = stage.bench.ask("compare", before, after)
    first: Any = next(iter(comparison["causes"]), {"id": "nothing", "delta_ns": 0})
    return Row(
        f"compare: {what}",
        f"{comparison['delta_ns'] / 1e6:+,.0f} ms",
        f"`{first['id']}`, {first['delta_ns'] / 1e6:+,.0f} ms",
        target=f"`{cause}`",
        verdict="met" if first["id"] == cause else "MISSED",
    )


def with_runtime(bench: Bench, runtime: Path, query: str) -> Path:
    flags = (f"-DQUERY={query}", str(runtime), f"-Wl,-rpath,{runtime.parent}")
    return bench.record(bench.build("cc", "properties.c", *flags))


def comparisons(stage: Stage) -> Iterator[Row]:
    for fault in (fault for fault in FAULTS if fault.finding in COMPARED):
        traces = stage.record(fault.cured), stage.record(fault.faulty)
        yield compared(stage, fault.what, fault.finding, *traces)
    what = "the 13.0 runtime against 12.9"
    if not OLD_RUNTIME.exists():
        yield Row(f"compare: {what}", verdict="skipped: scripts/test fetches the runtime")
        return
    toolkit = Path(shutil.which("nvcc") or "").resolve().parents[1]
    new = with_runtime(stage.bench, toolkit / "lib64/libcudart.so.13", "cudaGetDeviceProperties")
    old = with_runtime(stage.bench, OLD_RUNTIME, "cudaGetDeviceProperties_v2")
    yield compared(stage, what, "hot-query", new, old)


def twins(stage: Stage) -> Row:
    told, failed = [], 0
    for name in TWINS:
        before, after = stage.record(Form(name)), stage.record(Form(name))
        told += [
            f"{name}: {it['summary']}" for it in stage.bench.ask("compare", before, after)["causes"]
        ]
        command = [str(stage.bench.cuwhy), "check", str(after), "--baseline", str(before)]
        failed += subprocess.call(command, stdout=subprocess.DEVNULL) != 0
    return Row(
        f"compare and check: {len(TWINS)} pairs of identical runs",
        cuwhy=f"{'; '.join(told) or 'no cause'}, and {failed} failed checks",
        target="none",
        verdict="MISSED" if told or failed else "met",
    )


def proofs(stage: Stage, runs: int) -> Iterator[Row]:
    def seconds(form: Form) -> float:
        start = time.perf_counter()
        stage.run(form)
        return time.perf_counter() - start

    for fault in (fault for fault in FAULTS if fault.finding in PROVED):
        real = statistics.median(seconds(fault.faulty) / seconds(fault.cured) for _ in range(runs))
        result = stage.bench.folder() / "proof.json"
        prove = ("prove", f"--runs={runs}", "--format=json", f"--output={result}")
        stage.run(fault.faulty, stage.bench.cuwhy, *prove)
        trial = next(
            it for it in json.loads(result.read_text())["trials"] if it["id"] == fault.finding
        )
        error = trial["speedup"] / real - 1
        yield Row(
            f"prove: {fault.what}",
            f"the cure gives {real:.2f} times",
            f"{trial['speedup']:.2f} ({trial['low']:.2f} to {trial['high']:.2f}), {error:+.0%}",
            target=f"within {PROOF_TOLERANCE:.0%}",
            verdict="met" if abs(error) <= PROOF_TOLERANCE else "MISSED",
        )


def verdicts(bench: Bench, effort: int) -> Iterator[Row]:
    if not bench.has_gpu:
        yield Row("compare, check and prove", verdict="skipped: no GPU or nvcc")
        return
    stage = Stage(bench)
    yield from comparisons(stage)
    yield twins(stage)
    yield from proofs(stage, 2 * effort + 1)
