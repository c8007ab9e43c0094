"""Measures what cuwhy adds to a program, beside whichever peers are installed."""

import argparse
import subprocess
import tempfile
from dataclasses import astuple
from pathlib import Path

from .rows import GROUPS
from .tools import ROOT, Bench


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of: {', '.join(GROUPS)}")
    parser.add_argument("--cuwhy", type=Path, help="the binary to measure (default: build one)")
    parser.add_argument("--effort", type=int, default=2, help="more gives narrower intervals")
    parser.add_argument("--no-peers", action="store_true", help="skip their slowest rows")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    if options.effort < 1:
        parser.error("--effort is at least 1")
    if options.cuwhy is None:
        subprocess.check_call(["cargo", "build", "--release"], cwd=ROOT)
    cuwhy = (options.cuwhy or ROOT / "target/release/cuwhy").resolve()

    print("| What | Bare | cuwhy | Peers | Target | | Group | On |\n" + "| --- " * 8 + "|")
    for group in options.groups or GROUPS:
        with tempfile.TemporaryDirectory(prefix="cuwhy-bench-") as scratch:
            bench = Bench(cuwhy, Path(scratch), not options.no_peers)
            for row in GROUPS[group](bench, options.effort):
                cells = (*astuple(row), f"`{group}`", bench.hardware)
                print("| " + " | ".join(cells) + " |", flush=True)


main()
