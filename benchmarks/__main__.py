"""Run the benchmarks, and print a Markdown table. Exits with 1 if one fails or misses its target."""

import argparse
import importlib
import multiprocessing
import os
import platform
import re
import sys
import time
from pathlib import Path

import psutil

from benchmarks.rows import HEADING

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()} {platform.release()}, "
        f"Python {platform.python_version()}. Load before the run: {os.getloadavg()[0]:.1f}."
    )


def print_rows(name: str, quick: bool) -> None:
    missed = False
    for row in importlib.import_module(f"benchmarks.bench_{name}").measure(quick):
        print(row, flush=True)
        missed |= row.is_met is False
    sys.exit(missed and not quick)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--quick", action="store_true", help="small sizes: shows that they run, not how fast")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}. Choose from {', '.join(NAMES)}.")
    print(hardware(), *["Quick run: the sizes are too small to judge a target."] * options.quick, "", sep="\n")
    print(HEADING, flush=True)
    started, failed = time.monotonic(), False
    for name in options.names or NAMES:
        process = multiprocessing.get_context("spawn").Process(target=print_rows, args=(name, options.quick))
        process.start()
        process.join()
        failed |= process.exitcode != 0
    print(f"\nTook {time.monotonic() - started:.0f} s.")
    sys.exit(failed)


if __name__ == "__main__":
    # Under its importable name, so that a spawned process can find `print_rows`.
    importlib.import_module("benchmarks.__main__").main()
