"""The kinds of build. Each makes a change, times two commands, and checks what they did."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from benchmarks.builds.bench import Bench, Build
from benchmarks.builds.dodo_file import Detail
from benchmarks.builds.timing import WrongBuild

_MAIN = re.compile(rb"void\s+main\s*\(\s*(void)?\s*\)\s*\{")

Pair = tuple[Build, Build]
"""The peer's build comes first, then halbuild's."""


class Changes:
    """Every edit is one that has never been built before."""

    def __init__(self, bench: Bench, header: str, kernel: str) -> None:
        self._bench = bench
        self._header, self._kernel = bench.sources / header, bench.sources / kernel
        self._of_kernel = [name for name, each in bench.commands.items() if each.source == kernel]
        self._fresh = count(1_000_000)
        if not self._of_kernel or not _MAIN.search(self._kernel.read_bytes()):
            raise WrongBuild(f"{kernel} must be a source that is built, with `void main()` in it")
        # An added variant must be new code: a define that nothing reads would cost halbuild less.
        _insert_in_main(self._kernel, f"\n#ifdef ADDED\n{_statement('ADDED')}\n#endif\n")

    def cold(self) -> Pair:
        everything = len(self._bench.commands)
        return _checked(self._bench.both(lead=4), everything, everything)

    def nothing(self) -> Pair:
        return self._both(0, 0)

    def kernel(self) -> Pair:
        self._edit_kernel()
        return self._kernel_only(self._bench.halbuild())

    def watch(self) -> Pair:
        return self._kernel_only(self._bench.watched(self._edit_kernel))

    def variant(self) -> Pair:
        number, like = next(self._fresh), self._bench.commands[self._of_kernel[0]]
        each = replace(like, defines=(*like.defines, ("ADDED", str(number))))
        self._bench.add_variant(f"added_{number}", each)
        self._of_kernel.append(f"added_{number}")
        return self._both(1, 1)

    def comment(self) -> Pair:
        self._header.write_bytes(b"// Note %d.\n" % next(self._fresh) + self._header.read_bytes())
        return self._header_only()

    def function(self) -> Pair:
        name = f"unused_{next(self._fresh)}"
        function = f"float {name}(float x) {{ return x * x + 1.0; }}"
        with self._header.open("a") as file:
            file.write(f"\n#ifndef {name.upper()}\n#define {name.upper()}\n{function}\n#endif\n")
        theirs, ours = self._header_only()
        _expect(ours.compiled > 0, "halbuild did not compile the new function")
        return theirs, ours

    def branch(self) -> Pair:
        """On the other branch, every kernel's code is different."""
        files = (path for path in self._bench.sources.rglob("*") if path.is_file())
        texts = {path: text for path in files if _MAIN.search(text := path.read_bytes())}
        for path in texts:
            _insert_in_main(path, _statement(next(self._fresh)))
        # Ninja goes by times, so building the other branch would not change what it does next.
        changed = self._bench.halbuild()
        _expect(changed.translated > 0, "the other branch has the same code")
        for path, text in texts.items():
            path.write_bytes(text)
        return _checked(self._bench.both(lead=40), len(self._bench.commands), 0)

    def deleted(self) -> Pair:
        self._bench.delete_outputs()
        return _checked(self._bench.both(lead=40), len(self._bench.commands), 0)

    def doit_cold(self) -> Pair:
        command, doit = self._bench.cold_command_and_doit()
        _expect(command.translated > 0 and doit.executed > 0, "a cold build had nothing to do")
        return command, doit

    def doit_nothing(self, detail: Detail) -> Pair:
        before = self._bench.digests()
        self._bench.doit(detail)  # The first run after the command's may have state to write.
        ours = self._bench.doit(detail)
        _expect(ours.executed == 0, f"doit ran {ours.executed} tasks")
        right = ours.skipped >= len(self._bench.commands) if detail == "task" else ours.skipped == 1
        _expect(right, f"doit looked at {ours.skipped} tasks")
        _expect(self._bench.digests() == before, "doit changed the outputs")
        self._expect_built()
        return self._empty_doit(ours.skipped), ours

    def doit_kernel(self, detail: Detail = "task") -> Pair:
        self._bench.doit(detail)  # The first run after the command's may have state to write.
        before, variants = self._bench.digests(), len(self._of_kernel)
        self._edit_kernel()
        ours = self._bench.doit(detail)
        _expect(self._bench.digests() != before, "doit did not build the edit")
        most = max(ours.compiled, ours.translated)
        _expect(most <= variants, f"doit ran a stage for {most} variants, not {variants}")
        self._expect_built()
        theirs = self._bench.ninja()
        _expect(theirs.compiled == variants, f"Ninja compiled {theirs.compiled}, not {variants}")
        return theirs, ours

    def package_kernel(self) -> Pair:
        _, ours = self.doit_kernel("package")
        _, command = self.kernel()
        return replace(command, cost=command.cost.then(self._empty_doit(1).cost)), ours

    def _empty_doit(self, tasks: int) -> Build:
        self._bench.empty_doit(tasks)  # The first run makes doit's database.
        build = self._bench.empty_doit(tasks)
        _expect(build.skipped == tasks, f"{build.skipped} of {tasks} empty tasks were up to date")
        return build

    def _expect_built(self) -> None:
        left = self._bench.halbuild().executed
        _expect(left == 0, f"doit left {left} tasks for the command")

    def _edit_kernel(self) -> None:
        _insert_in_main(self._kernel, _statement(next(self._fresh)))

    def _kernel_only(self, ours: Build) -> Pair:
        before = self._bench.output(self._of_kernel[0])
        pair = self._both(len(self._of_kernel), len(self._of_kernel), ours)
        _expect(self._bench.output(self._of_kernel[0]) != before, "the edit changed no code")
        return pair

    def _header_only(self) -> Pair:
        before = self._bench.digests()
        theirs, ours = self._bench.both(lead=20)
        _expect(theirs.compiled > 0, "no kernel includes the header")
        _expect(ours.compiled <= theirs.compiled, f"halbuild compiled {ours.compiled}")
        _expect(ours.translated == 0, f"halbuild translated {ours.translated}")
        _expect(self._bench.digests() == before, "halbuild's outputs changed")
        return theirs, ours

    def _both(self, by_ninja: int, by_halbuild: int, ours: Build | None = None) -> Pair:
        ours = ours or self._bench.halbuild()
        return _checked((self._bench.ninja(), ours), by_ninja, by_halbuild)


def _checked(pair: Pair, by_ninja: int, by_halbuild: int) -> Pair:
    """halbuild may compile fewer, since equal work runs once."""
    theirs, ours = pair
    _expect(theirs.compiled == by_ninja, f"Ninja compiled {theirs.compiled}, not {by_ninja}")
    for done in (ours.compiled, ours.translated):
        right = 0 < done <= by_halbuild or done == by_halbuild
        _expect(right, f"halbuild ran a stage for {done} variants, not {by_halbuild}")
    return pair


@dataclass(frozen=True)
class Row:
    title: str
    run: Callable[[Changes], Pair]
    quick: bool = False
    """Whether it is repeated, and the median taken."""
    peer: str = ""
    """What halbuild is compared with, if that is not Ninja."""


ROWS = {
    "cold": Row("Cold", Changes.cold),
    "noop": Row("No-op", Changes.nothing, quick=True),
    "kernel": Row("One small kernel edited", Changes.kernel, quick=True),
    "watch": Row("The same, under watch", Changes.watch, quick=True),
    "doit-cold": Row("doit -n JOBS: cold", Changes.doit_cold, peer="the command"),
    "doit-noop": Row(
        "doit: no-op",
        lambda changes: changes.doit_nothing("task"),
        quick=True,
        peer="as many empty tasks",
    ),
    "doit-kernel": Row("doit: one small kernel edited", Changes.doit_kernel, quick=True),
    "package-noop": Row(
        "doit by package: no-op",
        lambda changes: changes.doit_nothing("package"),
        quick=True,
        peer="one empty task",
    ),
    "package-kernel": Row(
        "doit by package: one small kernel edited",
        Changes.package_kernel,
        quick=True,
        peer="the command plus one empty task",
    ),
    # This row gives the small kernel more variants, so it follows those that edit the kernel.
    "variant": Row("One variant added to the spec", Changes.variant, quick=True),
    "comment": Row("Comment in the common header", Changes.comment),
    "function": Row("Unused function added to that header", Changes.function),
    "branch": Row("Back to a branch built before", Changes.branch),
    "deleted": Row("After deleting the build folder", Changes.deleted),
}


def _statement(value: object) -> str:
    """Code that no optimiser can drop, and that is valid at the start of any kernel."""
    return f"if (gl_WorkGroupID.x == {value}) memoryBarrier();"


def _insert_in_main(path: Path, code: str) -> None:
    """In one step, so that `watch` never sees half a file."""
    new = path.with_name(f"{path.name}.new")
    new.write_bytes(_MAIN.sub(lambda main: main[0] + code.encode(), path.read_bytes()))
    new.replace(path)


def _expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise WrongBuild(otherwise)
