"""How the audit command grows from 100,000 to 1,000,000 rows, and how fast the program starts.

    python benchmarks/audit_scale.py

The logits are made up. Six tenths of the rows are test rows, and the rest a near and a far set.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LABELPROOF = [sys.executable, "-m", "labelproof"]
SHARES = {"test": 0.6, "near": 0.2, "far": 0.2}


def measured(command: list) -> tuple[float, float]:
    """Seconds, and peak resident gigabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9


def write_logits(folder: Path, rows: int, classes: int) -> None:
    rng = np.random.default_rng(0)
    for (name, share), lead in zip(SHARES.items(), (5, 2, 0), strict=True):
        logits = rng.standard_normal((round(rows * share), classes), np.float32)
        y = rng.integers(classes, size=len(logits))
        logits[np.arange(len(y)), y] += lead * rng.random(len(y)) + lead / 2
        np.savez(folder / f"{name}.npz", logits=logits, y=y)


def audit(rows: int, classes: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        # Written by another process, since a child's peak memory starts at its parent's.
        writer = [sys.executable, __file__, "--write", folder, str(rows), str(classes)]
        subprocess.run(writer, check=True)
        sets = [f"--{name}={folder}/{name}.npz" for name in SHARES]
        seconds, peak = measured([*LABELPROOF, "audit", *sets, f"--out={folder}/audit"])
    size = 4 * rows * classes / 1e9
    print(f"| {rows:,} × {classes:,} | {size:.2f} | {seconds:.1f} | {peak:.2f} |", flush=True)
    return seconds


def start_up() -> None:
    commands = [*LABELPROOF, "--help"], [sys.executable, "-c", "import numpy, pandas"]
    ours, base = np.median([[measured(one)[0] for one in commands] for _ in range(5)], axis=0)
    print(f"--help takes {ours:.2f} s, {ours / base:.2f} times importing NumPy and pandas")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", nargs=3, help=argparse.SUPPRESS)
    if given := parser.parse_args().write:
        return write_logits(Path(given[0]), int(given[1]), int(given[2]))
    print("| Rows × classes | Logits, GB | Seconds | Peak memory, GB |\n|---|--:|--:|--:|")
    audit(20_000, 1000)
    small, large = audit(100_000, 100), audit(1_000_000, 100)
    print(f"Ten times the rows take {large / small:.1f} times as long")
    start_up()


if __name__ == "__main__":
    main()
