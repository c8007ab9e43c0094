"""The tools under test, and building the programs that they are tested on."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).parent / "programs"


@dataclass(frozen=True)
class Tool:
    """A way to run a command. `{scratch}` in any word stands for a fresh folder."""

    name: str
    prefix: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


BARE = Tool("bare")
TORCH_PROFILER = Tool("torch.profiler", variables={"BENCH_TORCH_PROFILER": "1"})


def succeeds(*command: str) -> bool:
    quiet = subprocess.DEVNULL
    return bool(shutil.which(command[0])) and not subprocess.call(
        command, stdout=quiet, stderr=quiet
    )


@dataclass
class Bench:
    cuwhy: Path
    scratch: Path
    with_peers: bool

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def start(
        self, tool: Tool, command: list[str], variables: dict[str, str], output: int
    ) -> "subprocess.Popen[bytes]":
        scratch = str(self.folder())
        words = [word.replace("{scratch}", scratch) for word in tool.prefix]
        own = {name: text.replace("{scratch}", scratch) for name, text in tool.variables.items()}
        return subprocess.Popen(
            words + command,
            env=os.environ | own | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
        )

    def build(self, compiler: str, source: str, *flags: str, name: str = "") -> str:
        output = str(self.scratch / (name or Path(source).stem))
        subprocess.check_call([compiler, "-O2", str(PROGRAMS / source), "-o", output, *flags])
        return output

    def ask(self, *arguments: str | Path) -> Any:
        return json.loads(subprocess.check_output([self.cuwhy, *arguments, "--format=json"]))

    def record(self, *command: str, options: Sequence[str] = ()) -> Path:
        trace, quiet = self.folder(), subprocess.DEVNULL
        words = [str(self.cuwhy), "run", "-o", str(trace), *options, "--", *command]
        subprocess.check_call(words, stdout=quiet, stderr=quiet)
        return trace

    @cached_property
    def hardware(self) -> str:
        if self.has_gpu:
            query = ["nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader"]
            return subprocess.check_output(query, text=True).strip().removeprefix("NVIDIA ")
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        return model[1] if model else os.uname().machine

    @cached_property
    def library(self) -> Path:
        return Path(subprocess.check_output([self.cuwhy, "lib"], text=True).strip())

    @cached_property
    def preload(self) -> Tool:
        return Tool("cuwhy", variables={"LD_PRELOAD": str(self.library), "CUWHY_DIR": "{scratch}"})

    @cached_property
    def launcher(self) -> Tool:
        return Tool("cuwhy", (str(self.cuwhy), "run", "-o", "{scratch}", "--"))

    @cached_property
    def simulated(self) -> dict[str, str]:
        folder = subprocess.check_output([self.cuwhy, "lib", "--simulated-driver"], text=True)
        return {"LD_LIBRARY_PATH": folder.strip()}

    @cached_property
    def has_gpu(self) -> bool:
        return succeeds("nvidia-smi") and succeeds("nvcc", "--version")

    @cached_property
    def driver_program(self) -> str:
        return self.build("cc", "driver.c", "-ldl", "-pthread")

    @cached_property
    def runtime_program(self) -> str:
        return self.build("nvcc", "runtime.cu", "-arch=native", "-w", "-Xlinker", self.switch)

    @cached_property
    def switch(self) -> str:
        return self.build("cc", "switch.c", "-shared", "-fPIC")

    @cached_property
    def nsys(self) -> list[Tool]:
        """Nsight Systems at its cheapest, if it is installed alone or inside Nsight Compute."""
        inside = sorted(Path("/opt/nvidia").glob("nsight-compute/*/host/target-linux-*/nsys"))
        path = shutil.which("nsys") or next(map(str, reversed(inside)), None)
        options = ("profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", "-o", "{scratch}/n")
        return [Tool("Nsight Systems", (path, *options))] if path else []

    @cached_property
    def cupti(self) -> list[Tool]:
        toolkit = Path(shutil.which("nvcc") or "").resolve().parent.parent
        headers = [*toolkit.glob("include/cupti.h"), *toolkit.glob("extras/CUPTI/include/cupti.h")]
        if not headers:
            return []
        include = headers[0].parent
        libraries = include.parent / "lib64"
        flags = [f"-I{include}", f"-I{toolkit}/include", f"-L{libraries}", "-lcupti"]
        tracer = self.build(
            "cc", "cupti_tracer.c", "-shared", "-fPIC", f"-Wl,-rpath,{libraries}", *flags
        )
        return [Tool("CUPTI", variables={"CUDA_INJECTION64_PATH": tracer})]
