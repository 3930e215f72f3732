"""Results, kept in a file so that rows can be measured at different times."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks.builds.rows import ROWS
from benchmarks.builds.timing import Cost

_NINJA_HEADING = """\
| Build | Ninja + glslc | halbuild | Wall time | CPU time | Main process | Bytes |
|---|--:|--:|--:|--:|--:|---|"""
_PEER_HEADING = """\
| Build | Compared with | Its time | halbuild | Ratio |
|---|---|--:|--:|--:|"""


@dataclass(frozen=True)
class Result:
    library: str
    row: str
    variants: int
    jobs: int
    ninja: Cost | None
    halbuild: Cost
    differing: tuple[str, ...]
    """The variants whose bytes were not glslc's afterwards."""
    beside: tuple[int, Cost] | None = None
    """The variants and the cost of a smaller library, built in turns with this one."""
    peer: tuple[str, Cost] | None = None
    """The name and the cost of what the build is compared with, other than Ninja."""


def load(path: Path | None) -> list[Result]:
    return (
        msgspec.json.decode(path.read_bytes(), type=list[Result]) if path and path.exists() else []
    )


def save(path: Path, results: list[Result]) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(results)) + b"\n")


def with_result(results: list[Result], new: Result) -> list[Result]:
    """In the order of the libraries, then of the rows. `new` replaces its like."""
    latest = {(each.library, each.row): each for each in [*results, new]}
    libraries = dict.fromkeys(library for library, _ in latest)
    return [latest[name, row] for name in libraries for row in ROWS if (name, row) in latest]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.{seconds < 100:d}f} s"


def ratio(theirs: float, ours: float) -> str:
    times = max(theirs, ours) / max(min(theirs, ours), 1e-6)
    return f"{times:.1f}\N{MULTIPLICATION SIGN} {'faster' if ours <= theirs else 'slower'}"


def tables(results: list[Result]) -> str:
    """In Markdown. Each library has one table against Ninja, and one against other peers."""
    lines = []
    for library in dict.fromkeys(each.library for each in results):
        rows = [each for each in results if each.library == library]
        lines.append(f"{library}: {rows[0].variants:,} variants, {rows[0].jobs} jobs\n")
        if with_ninja := [_line(each) for each in rows if not ROWS[each.row].peer]:
            lines += [_NINJA_HEADING, *with_ninja, ""]
        if with_peers := [_peer_line(each, *each.peer) for each in rows if each.peer]:
            lines += [_PEER_HEADING, *with_peers, ""]
        for cold in (each.halbuild for each in rows if each.row == "cold"):
            if cold.main_cpu:
                lines.append(
                    f"The main process took {cold.main_cpu / cold.cpu:.1%} of the cold build's "
                    f"CPU time: {duration(cold.main_cpu)} of {duration(cold.cpu)}.\n"
                )
    for each in results:
        if each.beside:
            variants, small = each.beside
            lines.append(
                f"The cold build took {each.halbuild.wall / small.wall:.2f} times the wall time "
                f"and {each.halbuild.cpu / small.cpu:.2f} times the CPU time of one of "
                f"{variants:,} variants, which took {duration(small.wall)}."
            )
    return "\n".join(lines)


def _peer_line(result: Result, name: str, peer: Cost) -> str:
    theirs, ours = peer.wall, result.halbuild.wall
    times = f"1/{theirs / ours:.1f}" if 2 * ours < theirs else f"{ours / theirs:.2f}"
    cells = ROWS[result.row].title, name, duration(theirs), duration(ours), times
    return f"| {' | '.join(cells)} |"


def _line(result: Result) -> str:
    theirs, ours = result.ninja, result.halbuild
    listed = ", ".join(result.differing[:3]) + ", ..." * (len(result.differing) > 3)
    cells = [
        ROWS[result.row].title,
        duration(theirs.wall) if theirs else "not run",
        duration(ours.wall),
        ratio(theirs.wall, ours.wall) if theirs else "",
        ratio(theirs.cpu, ours.cpu) if theirs else "",
        f"{ours.main_megabytes:.0f} MB" if ours.wall > 0.2 else "",
        (f"{len(result.differing)} differ: {listed}" if listed else "equal") if theirs else "",
    ]
    return f"| {' | '.join(cells)} |"
