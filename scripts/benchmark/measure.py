"""Measures several tools at once, so that whatever drifts hits all of them alike."""

import math
import os
import random
import socket
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass

from .tools import Bench, Tool

START_TIMEOUT_S = 120

Samples = dict[str, list[float]]
"""Independent measurements, by tool."""


@dataclass
class Estimate:
    value: float
    margin: float
    """Half of a 95% confidence interval."""


def added(samples: Samples, tool: str) -> Estimate:
    """The tool's mean less the bare program's, with Welch's interval."""
    groups = [samples[tool], samples["bare"]]
    errors = [statistics.variance(group) / len(group) for group in groups]
    spread = sum(error**2 / (len(group) - 1) for error, group in zip(errors, groups, strict=True))
    freedom = sum(errors) ** 2 / spread if spread else math.inf
    # Within 3% of Student's t from two degrees of freedom up.
    student = 1.96 + 2.4 / freedom + 4.4 / freedom**2 + 4 / freedom**8
    difference = statistics.mean(groups[0]) - statistics.mean(groups[1])
    return Estimate(difference, student * math.sqrt(sum(errors)))


def in_lockstep(
    bench: Bench,
    command: list[str],
    crew: list[Tool],
    jobs: list[str],
    rounds: int,
    variables: dict[str, str],
) -> dict[str, Samples]:
    """Keeps one worker alive for each entry of `crew`, and gives them turns on one core.

    A process is one sample, since each has a memory layout of its own. Its value is the median of
    its turns, each scaled by how fast the whole crew was in that round.
    """
    core = str(max(os.sched_getaffinity(0)))
    processes, listeners = [], []
    for tool in crew:
        path = str(bench.folder() / "socket")
        listeners.append(socket.create_server(path, family=socket.AF_UNIX))
        own = variables | {"BENCH_CORE": core, "BENCH_SOCKET": path}
        processes.append(bench.start(tool, command, own, subprocess.DEVNULL))
    try:
        lines = []
        for listener in listeners:
            with listener:
                listener.settimeout(START_TIMEOUT_S)
                lines.append(listener.accept()[0])
        results = {job: take_turns(lines, crew, job, rounds) for job in jobs}
        for line in lines:
            line.close()
        for process in processes:
            process.wait(START_TIMEOUT_S)
        return results
    finally:
        for process in processes:
            process.kill()


def take_turns(lines: list[socket.socket], crew: list[Tool], job: str, rounds: int) -> Samples:
    table = []
    for _ in range(rounds):
        row = [0.0] * len(lines)
        for index in random.sample(range(len(lines)), len(lines)):
            lines[index].send(job.encode())
            row[index] = float(lines[index].recv(64) or sys.exit(f"{crew[index].name} died"))
        table.append(row)
    paces = [statistics.median(row) for row in table]
    usual = statistics.median(paces)
    samples: Samples = defaultdict(list)
    for index, tool in enumerate(crew):
        turns = (row[index] * usual / pace for row, pace in zip(table, paces, strict=True))
        samples[tool.name].append(statistics.median(turns))
    return samples


def whole_runs(bench: Bench, command: list[str], tools: list[Tool]) -> Samples:
    """Runs the command to its end once for each entry of `tools`, in a random order."""
    samples: Samples = defaultdict(list)
    for tool in random.sample(tools, len(tools)):
        start = time.perf_counter_ns()
        if bench.start(tool, command, {}, subprocess.DEVNULL).wait():
            sys.exit(f"{command[0]} failed under {tool.name}")
        samples[tool.name].append(time.perf_counter_ns() - start)
    return samples


def pooled(batches: list[Samples]) -> Samples:
    """Joins batches, after scaling each to the same bare time."""
    means = [statistics.mean(batch["bare"]) for batch in batches]
    samples: Samples = defaultdict(list)
    for batch, mean in zip(batches, means, strict=True):
        for tool, values in batch.items():
            samples[tool] += [value * statistics.mean(means) / mean for value in values]
    return samples
