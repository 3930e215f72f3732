"""Time halbuild and Ninja + glslc side by side, on a generated library or on your own.

examples:
  python -m benchmarks.builds --chart builds.svg
  python -m benchmarks.builds --scale 10 --beside 1 --rows cold noop
  python -m benchmarks.builds --rows noop kernel doit-noop doit-kernel
  python -m benchmarks.builds --log commands.txt --header src/types.glsl --kernel src/add.comp
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from pathlib import Path
from statistics import median

from benchmarks import library
from benchmarks.builds import results
from benchmarks.builds.bench import Bench, Build, read_commands
from benchmarks.builds.chart import chart
from benchmarks.builds.results import Result
from benchmarks.builds.rows import ROWS, Changes
from benchmarks.builds.timing import Cost, WrongBuild
from halbuild.errors import HalbuildError


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.builds",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    rows = f"some of {', '.join(ROWS)} (default: all); none only reports --results"
    add("--rows", nargs="*", choices=ROWS, default=list(ROWS), metavar="ROW", help=rows)
    add("--scale", nargs="+", type=float, default=[1], help="1, the default, is 2,000 variants")
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="for both tools")
    add("--repeat", type=int, default=7, help="runs of each quick row, for a median (default: 7)")
    add("--skip-ninja-cold", action="store_true", help="Ninja starts from halbuild's outputs")
    add("--beside", type=float, metavar="SCALE", help="the cold build's peer, in place of Ninja")
    add("--ninja-once", action="store_true", help="its cold time stands for its full rebuilds")
    add("--results", type=Path, metavar="JSON", help="add to this file, and report all of it")
    add("--chart", type=Path, metavar="SVG", help="draw the first library's rows")
    add = parser.add_argument_group("your own library, of which a copy is edited").add_argument
    add("--log", type=Path, help="its commands, as for `halbuild import`")
    add("--header", type=Path, help="a header that most kernels include")
    add("--kernel", type=Path, help="a small GLSL source")
    add("--root", type=Path, help="the folder to copy (default: the smallest that has them all)")
    arguments = parser.parse_args(words)
    if len({not each for each in (arguments.log, arguments.header, arguments.kernel)}) > 1:
        parser.error("--log, --header and --kernel go together")
    if min(arguments.repeat, arguments.jobs, *arguments.scale) <= 0:
        parser.error("--repeat, --jobs and --scale must be above 0")
    return arguments


def measure_all(arguments: argparse.Namespace) -> Iterator[Result]:
    for scale in [None] if arguments.log else arguments.scale:
        with ExitStack() as stack:
            name = arguments.log.stem if arguments.log else f"generated, scale {scale:g}"
            bench, changes = stack.enter_context(prepared(scale, arguments))
            smaller = None
            if arguments.beside:
                smaller, _ = stack.enter_context(prepared(arguments.beside, arguments))
            yield from measure(name, bench, changes, smaller, arguments)


@contextmanager
def prepared(scale: float | None, arguments: argparse.Namespace) -> Iterator[tuple[Bench, Changes]]:
    """A generated library, or without a `scale` the user's."""
    with tempfile.TemporaryDirectory(prefix="halbuild-benchmark-") as scratch:
        if scale is None:
            log = arguments.log
            edited = [os.path.abspath(path) for path in (arguments.header, arguments.kernel)]
        else:
            log = library.generate(Path(scratch, "new"), scale)
            edited = [str(log.parent / path) for path in (library.HEADER, library.SMALL_KERNEL)]
        commands = read_commands(log)
        folders = {os.path.dirname(path) for path in edited}
        for each in commands.values():
            folders |= {os.path.dirname(each.source), *each.include_dirs}
        root = Path(os.path.abspath(arguments.root or os.path.commonpath(folders)))
        if not all(Path(folder).is_relative_to(root) for folder in folders):
            raise WrongBuild(f"some of the library is outside {root}")
        if Path(scratch).is_relative_to(root):
            raise WrongBuild(f"the library is spread over {root}, which is too much to copy")
        bench = Bench(Path(scratch), root, commands, arguments.jobs)
        yield bench, Changes(bench, *(os.path.relpath(path, root) for path in edited))


def measure(
    name: str, bench: Bench, changes: Changes, smaller: Bench | None, arguments: argparse.Namespace
) -> Iterator[Result]:
    variants = len(bench.commands)
    # Every other row starts from a cold build.
    for key in (key for key in ROWS if key in ("cold", *arguments.rows)):
        row, theirs, beside, peer = ROWS[key], None, None, None
        print(f"{name}: {row.title}", file=sys.stderr)
        if key == "cold" and smaller:
            ours, small = (build.cost for build in bench.halbuild_beside(smaller))
            beside = len(smaller.commands), small
            bench.fill_in_for_ninja()
        elif key == "cold" and (arguments.skip_ninja_cold or key not in arguments.rows):
            ours = bench.halbuild().cost
            bench.fill_in_for_ninja()
        else:
            pairs = [row.run(changes) for _ in range(arguments.repeat if row.quick else 1)]
            theirs, ours = map(typical, zip(*pairs, strict=True))
            if key == "cold" and arguments.ninja_once:
                bench.ninja_cold = theirs
        if key == "cold":
            cold = ours
        elif key == "comment":
            peer = "halbuild's cold build", cold
        elif row.peer:
            peer, theirs = (row.peer, theirs), None
        differing = tuple(bench.differing())
        # halbuild works round some of glslang's faults, so a real library's bytes may differ.
        if differing and not arguments.log:
            raise WrongBuild(f"the bytes differ from glslc's for {', '.join(differing[:5])}")
        if key in arguments.rows:
            yield Result(name, key, variants, arguments.jobs, theirs, ours, differing, beside, peer)


def typical(builds: Iterable[Build]) -> Cost:
    return Cost(*map(median, zip(*(astuple(build.cost) for build in builds), strict=True)))


def main(words: list[str] | None = None) -> int:
    arguments = parse(words)
    found, status = results.load(arguments.results), 0
    try:
        for result in measure_all(arguments) if arguments.rows else ():
            found = results.with_result(found, result)
            if arguments.results:
                results.save(arguments.results, found)
    except (WrongBuild, HalbuildError, OSError) as error:
        print(error, file=sys.stderr)
        status = 1
    print(results.tables(found))
    if arguments.chart and found:
        first = [each for each in found if each.library == found[0].library]
        arguments.chart.write_text(chart(first), "utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main())
