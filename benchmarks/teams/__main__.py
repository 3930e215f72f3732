"""Time a second checkout with a remote cache, and a cold build on Dask, beside their peers.

examples:
  python -m benchmarks.teams
  python -m benchmarks.teams --ninja-from results.json
"""

import argparse
import filecmp
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import library
from benchmarks.builds import results
from benchmarks.builds.bench import Bench, Build, read_commands
from benchmarks.builds.results import duration
from benchmarks.builds.timing import Cost, WrongBuild
from benchmarks.teams.servers import Cluster, Nginx

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Row:
    title: str
    cost: Cost
    remark: str = ""


class Checkouts:
    """Every build has its sources at a path of its own, and is held against the first."""

    def __init__(self, bench: Bench, folder: Path) -> None:
        self._bench, self._folder = bench, folder
        self._made: list[Path] = []

    def build(self, server: Nginx | Cluster | None, *flags: str, warm: bool = False) -> Build:
        """With an empty local cache, or if `warm` the first build's. CPU time has the server's."""
        self._made.append(home := self._folder / f"checkout{len(self._made)}")
        shutil.copytree(self._bench.sources, home / "src")
        cache = (self._made[0] if warm else home) / "cache"
        os.sync()  # or this build would pay for the last one's writes
        before = server.cpu_seconds() if server else 0
        build = self._bench.halbuild(
            "-o", str(home / "build"), "--cache", str(cache), *flags, sources=home / "src"
        )
        cpu = build.cost.cpu + (server.cpu_seconds() - before if server else 0)
        packages = (each / "build/library.halpkg" for each in (self._made[0], home))
        if not filecmp.cmp(*packages, shallow=False):
            raise WrongBuild(f"the package differs with {' '.join(flags)}")
        return replace(build, cost=replace(build.cost, cpu=cpu))


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.teams",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--rows", nargs="+", choices=("cache", "dask"), default=["cache", "dask"])
    add("--scale", type=float, default=1, help="1, the default, is 2,000 variants")
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="for every row")
    add("--repeat", type=int, default=3, help="second checkouts, for a median (default: 3)")
    add("--ninja-from", type=Path, metavar="JSON", help="the --results of benchmarks.builds")
    return parser.parse_args(words)


def ninja_cold(bench: Bench, arguments: argparse.Namespace) -> Row:
    if not arguments.ninja_from:
        return Row("Ninja + glslc, cold", bench.ninja().cost)
    same = f"generated, scale {arguments.scale:g}", "cold", len(bench.commands), arguments.jobs
    for each in results.load(arguments.ninja_from):
        if (each.library, each.row, each.variants, each.jobs) == same and each.ninja:
            return Row("Ninja + glslc, cold", each.ninja, "timed by `benchmarks.builds`")
    raise WrongBuild(f"{arguments.ninja_from} has no cold Ninja time for this library and --jobs")


def second_checkouts(checkouts: Checkouts, nginx: Nginx, ninja: Cost, repeat: int) -> Iterator[Row]:
    remote = "--remote-cache", nginx.url
    upload = checkouts.build(nginx, *remote, warm=True)
    yield Row("Uploading the local cache", upload.cost, f"{len(nginx.requests()):,} requests")
    builds = sorted(
        (checkouts.build(nginx, *remote) for _ in range(repeat)), key=lambda b: b.cost.wall
    )
    if any(build.compiled or build.translated for build in builds):
        raise WrongBuild("a second checkout compiled something")
    cost, requests = builds[repeat // 2].cost, len(nginx.requests()) // repeat
    gain = f"{results.ratio(ninja.wall, cost.wall)} than Ninja; {requests:,} requests"
    yield Row("Second checkout, from nginx", cost, gain)


def on_dask(checkouts: Checkouts, cluster: Cluster, local: Build, jobs: int) -> Row:
    cluster.add_workers(*(f"worker{number}" for number in range(jobs)))
    build = checkouts.build(cluster, "--scheduler", cluster.address)
    if build.translated != local.translated:
        raise WrongBuild(f"Dask translated {build.translated} variants, not {local.translated}")
    share = f"{build.cost.wall / local.cost.wall:.2f}{TIMES} the local time"
    client = f"{1000 * build.cost.main_cpu / build.executed:.1f} ms of the client's CPU a task"
    return Row(f"Cold, on {jobs} Dask workers", build.cost, f"{share}; {client}")


def measure(bench: Bench, folder: Path, arguments: argparse.Namespace) -> Iterator[Row]:
    if "cache" in arguments.rows:
        yield (ninja := ninja_cold(bench, arguments))
    checkouts = Checkouts(bench, folder)
    local = checkouts.build(None)
    yield Row("Cold, local", local.cost)
    if "dask" in arguments.rows:
        with closing(Cluster(folder / "cluster", bench.environment)) as cluster:
            yield on_dask(checkouts, cluster, local, arguments.jobs)
    if "cache" in arguments.rows:
        with closing(Nginx(folder)) as nginx:
            yield from second_checkouts(checkouts, nginx, ninja.cost, arguments.repeat)


def main(words: list[str] | None = None) -> int:
    arguments = parse(words)
    with tempfile.TemporaryDirectory(prefix="halbuild-benchmark-") as scratch:
        log = library.generate(Path(scratch, "new"), arguments.scale)
        bench = Bench(Path(scratch), log.parent, read_commands(log), arguments.jobs)
        print(f"{len(bench.commands):,} variants, {arguments.jobs} jobs\n")
        print("| Build | Wall time | CPU time | |\n|---|--:|--:|---|")
        try:
            for row in measure(bench, Path(scratch), arguments):
                cells = row.title, duration(row.cost.wall), duration(row.cost.cpu), row.remark
                print(f"| {' | '.join(cells)} |", flush=True)
        except (WrongBuild, OSError) as error:
            print(error, file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
