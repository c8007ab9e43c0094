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


@dataclass
class Result:
    bare: float
    added: dict[str, Estimate]
    """By tool, as a share of the bare time."""


def margin(*groups: list[float]) -> float:
    """For the sum or difference of the groups' means, after Welch."""
    errors = [statistics.variance(group) / len(group) for group in groups]
    spread = sum(error**2 / (len(group) - 1) for error, group in zip(errors, groups, strict=True))
    freedom = sum(errors) ** 2 / spread if spread else math.inf
    # Within 3% of Student's t from two degrees of freedom up, and never below it by more.
    student = 1.96 + 2.4 / freedom + 4.4 / freedom**2 + 4 / freedom**8
    return student * math.sqrt(sum(errors))


def against_bare(samples: Samples) -> Result:
    """For tools that each ran in processes of their own, beside bare ones."""
    bare = statistics.mean(samples["bare"])
    added = {
        tool: Estimate(statistics.mean(times) / bare - 1, margin(times, samples["bare"]) / bare)
        for tool, times in samples.items()
        if tool != "bare"
    }
    return Result(bare, added)


def against_itself(samples: Samples) -> Result:
    """For processes that each switched cuwhy off and on."""
    added = Estimate(statistics.mean(samples["added"]), margin(samples["added"]))
    return Result(statistics.mean(samples["bare"]), {"cuwhy": added})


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
        row: list[list[float]] = [[] for _ in lines]
        for index in random.sample(range(len(lines)), len(lines)):
            lines[index].send(job.encode())
            answer = lines[index].recv(64) or sys.exit(f"a worker died under {crew[index].name}")
            row[index] = [float(word) for word in answer.split()]
        table.append(row)
    paces = [statistics.median(times[0] for times in row) for row in table]
    usual = statistics.median(paces)
    samples: Samples = defaultdict(list)
    for tool, turns in zip(crew, zip(*table, strict=True), strict=True):
        if len(turns[0]) == 2:
            samples["added"].append(statistics.median(on / off - 1 for on, off in turns))
            samples["bare"].append(statistics.median(off for _, off in turns))
        else:
            scaled = (times[0] * usual / pace for times, pace in zip(turns, paces, strict=True))
            samples[tool.name].append(statistics.median(scaled))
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
