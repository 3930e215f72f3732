"""The private memory that it takes to build and to run a package with large constants."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

TENSORS, COLUMNS = 16, 4096

_RUN = f"""
import sys
from halbuild import runtime
sums = runtime.load(sys.argv[1], "local").total()
sys.exit(int((sums != int(sys.argv[2]) * {TENSORS * (TENSORS + 1) // 2}).any()))
"""


def measure(folder: Path, mebibytes: int) -> Iterator[tuple[str, float, float]]:
    """For the build, and for a load with a call that reads every constant: peak MB, and seconds."""
    rows = (mebibytes << 20) // (TENSORS * COLUMNS * 4)
    weights = {f"w{i}": np.broadcast_to(np.uint32(i + 1), (rows, COLUMNS)) for i in range(TENSORS)}
    np.savez(folder / "weights.npz", **weights)  # type: ignore[arg-type]
    total = {
        "outputs": {"sums": {"dtype": "u32", "shape": [COLUMNS]}},
        "dispatches": [
            {"export": "total", "bindings": [f"net.{key}", "sums"], "workload": COLUMNS}
            for key in weights
        ],
    }
    spec = {
        "executables": {"total": str(Path(__file__).with_name("total.comp"))},
        "constants": {"net": "weights.npz"},
        "functions": {"total": total},
    }
    (folder / "large.yaml").write_text(json.dumps(spec))
    build = ["-m", "halbuild", "build", f"{folder}/large.yaml", "-o", str(folder), "--no-cache"]
    yield "build", *_watched(build)
    yield "load and call", *_watched(["-c", _RUN, f"{folder}/large.halpkg", str(rows)])


def _watched(arguments: list[str]) -> tuple[float, float]:
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, _private_bytes(process.pid))
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit("the package did not build, or gave a wrong answer")
    return peak / 1e6, time.perf_counter() - start


def _private_bytes(root: int) -> int:
    """Of a process and all its descendants: resident memory that no file backs."""
    children, private = defaultdict(list), defaultdict(int)
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):  # it has just ended
            fields = dict(line.split(":", 1) for line in path.read_text().splitlines())
            process = int(fields["Pid"])
            children[int(fields["PPid"])].append(process)
            for key in fields.keys() & {"RssAnon", "RssShmem"}:
                private[process] += 1024 * int(fields[key].split()[0])
    family = [root]
    for process in family:
        family += children[process]
    return sum(private[process] for process in family)
