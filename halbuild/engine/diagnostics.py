"""The errors and warnings of a build, each shown once however many tasks share it."""

from collections.abc import Iterable

from halbuild.engine.events import Result
from halbuild.errors import Diagnostic, HalbuildError, Location, counted, display_path, some
from halbuild.model.stage import TaskId

_SHOWN = 50
_TASKS_NAMED = 3
_TESTS_SHOWN_FOR_A_LINE = 2


class Diagnostics:
    def __init__(self) -> None:
        self.tasks: dict[Diagnostic, list[str]] = {}

    def add(self, task: str, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            self.tasks.setdefault(diagnostic, []).append(task)

    def errors_by_task(self) -> dict[str, list[Diagnostic]]:
        found: dict[str, list[Diagnostic]] = {}
        for diagnostic, tasks in self.tasks.items():
            for task in tasks if diagnostic.severity == "error" else ():
                found.setdefault(task, []).append(diagnostic)
        return found

    def as_json(self) -> list[dict[str, object]]:
        """Every diagnostic, however many there are."""
        return [
            {
                "severity": each.severity,
                "message": each.message,
                "file": display_path(each.where.path) if each.where else None,
                "line": (each.where and each.where.line) or None,
                "column": (each.where and each.where.column) or None,
                "hint": each.hint or None,
                "tasks": sorted(set(filter(None, tasks))),
            }
            for each, tasks in self.tasks.items()
        ]

    def __str__(self) -> str:
        """Warnings first, so that the errors are what stays on the screen."""
        repeats = self._repeats()
        left_out = {each for alike in repeats.values() for each in alike}
        kept = [each for each in self.tasks if each not in left_out]
        errors_first = sorted(kept, key=lambda diagnostic: diagnostic.severity)
        shown = sorted(errors_first[:_SHOWN], key=lambda diagnostic: diagnostic.severity == "error")
        paragraphs = [f"{diagnostic}\n  in {self._where(diagnostic)}" for diagnostic in shown]
        for where, alike in repeats.items():
            tests = sorted({TaskId.parse(t).subject for each in alike for t in self.tasks[each]})
            count = counted(len(tests), "more test")
            paragraphs.append(f"{count} failed at {where}: {some(tests, _TASKS_NAMED)}")
        if hidden := len(kept) - len(shown):
            paragraphs.append(f"... and {hidden:,} more; --only narrows a build down")
        return "\n".join(paragraphs)

    def _repeats(self) -> dict[Location, list[Diagnostic]]:
        """The failures of tests at a line, after the first few. Each has its own variant's name and
        numbers, so one mistake would otherwise be told in full for every variant."""
        at: dict[Location, list[Diagnostic]] = {}
        for each, tasks in self.tasks.items():
            fails_tests = each.severity == "error" and all(t.startswith("test:") for t in tasks)
            if fails_tests and each.where and each.where.line:
                at.setdefault(each.where, []).append(each)
        most = _TESTS_SHOWN_FOR_A_LINE
        return {where: alike[most:] for where, alike in at.items() if alike[most:]}

    def _where(self, diagnostic: Diagnostic) -> str:
        first, *others = tasks = sorted(set(self.tasks[diagnostic]))
        if not others:
            return first
        more = ", ..." if len(tasks) > _TASKS_NAMED else ""
        variants = ", ".join(TaskId.parse(task).subject for task in tasks[:_TASKS_NAMED])
        return f"{len(tasks):,} variants: {variants}{more}"


class BuildFailed(HalbuildError):
    """At least one task failed."""

    def __init__(self, result: Result, diagnostics: Diagnostics) -> None:
        super().__init__(f"{len(result.failed):,} failed")
        self.result = result
        self.diagnostics = tuple(diagnostics.tasks)
        self._shown = diagnostics

    def __str__(self) -> str:
        return str(self._shown)
