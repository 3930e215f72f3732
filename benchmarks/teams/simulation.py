"""How many Dask workers one client keeps busy, if compilers are replaced by sleeps.

All else is real: keys, doit, the cache, the batches, the scheduler, and the bytes on the wire. A
variant is a chain of three tasks. They take a fifth, a twentieth and three quarters of its time,
which is drawn from a log-normal distribution, and each makes 40 kB.

example:
  python -m benchmarks.teams.simulation --workers 64 128 --seconds 0.1 1
"""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.teams import sleepers
from benchmarks.teams.servers import Cluster
from halbuild.cluster.pool import DaskPool
from halbuild.doit.tasks import run_chains
from halbuild.engine.build import Build
from halbuild.engine.events import Listener
from halbuild.engine.folder import BuildFolder
from halbuild.model.action import Action, Owner
from halbuild.options import RunOptions
from halbuild.toolchain.tools import HALBUILD

_SHARES = {"materialize": 0.2, "configure": 0.05, "translate": 0.75}
_SPREAD = 0.5
_PROCESSES = 4


def variants(count: int, seconds: float, folder: str) -> Iterator[tuple[Action, float]]:
    rng, owner = random.Random(0), Owner("m", os.path.join(folder, "m.yaml"))
    for number in range(count):
        total = seconds * rng.lognormvariate(-(_SPREAD**2) / 2, _SPREAD)
        needs: tuple[str, ...] = ()
        for stage, share in _SHARES.items():
            step = sleepers.Sleep("", "none", 0, seconds=total * share)
            yield Action(f"{stage}:{number}", owner, step, (HALBUILD,), needs, stage), step.seconds
            needs = (f"{stage}:{number}",)


def simulate(address: str, count: int, seconds: float) -> tuple[float, float, float]:
    """The work that was done, the time that it took, and the client's CPU time."""
    with tempfile.TemporaryDirectory() as scratch, closing(DaskPool(1, (), address)) as pool:
        sleepers.TASKS[:], work = zip(*variants(count, seconds, scratch), strict=True)
        root = Action("plan:", Owner("", ""), sleepers.Listed(), ())
        folder, options = BuildFolder(scratch), RunOptions(cache=os.path.join(scratch, "cache"))
        start, cpu = time.perf_counter(), time.process_time()
        with folder.locked(print):
            build = Build(root, folder, None, options, Listener(), pool, None)
            build.run(run_chains)
            build.close(None)
        assert len(build.result().ran) == len(work)
        return sum(work), time.perf_counter() - start, time.process_time() - cpu


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.teams.simulation",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--workers", nargs="+", type=int, default=[64], help="threads, over 4 worker processes")
    add("--seconds", nargs="+", type=float, default=[0.03, 0.3, 1], help="a variant's mean time")
    add("--variants", type=int, default=2000)
    arguments = parser.parse_args(words)
    print("| Workers | A variant takes | Wall time | Busy workers, mean | Client CPU per task |")
    print("|--:|--:|--:|--:|--:|")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    for workers in arguments.workers:
        processes = next(n for n in range(_PROCESSES, 0, -1) if not workers % n)
        with (
            tempfile.TemporaryDirectory() as scratch,
            closing(Cluster(Path(scratch), environment)) as cluster,
        ):
            names, preload = map(str, range(processes)), ("--preload", sleepers.__name__)
            cluster.add_workers(*names, threads=workers // processes, flags=preload)
            for seconds in arguments.seconds:
                work, wall, cpu = simulate(cluster.address, arguments.variants, seconds)
                each = 1000 * cpu / arguments.variants / len(_SHARES)
                busy = f"{work / wall:.1f} ({work / wall / workers:.0%})"
                print(
                    f"| {workers} | {seconds:g} s | {wall:.1f} s | {busy} | {each:.1f} ms |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
