"""The errors and warnings of a build, each shown once however many tasks share it."""

from collections.abc import Iterable

from halbuild.engine.events import Result
from halbuild.errors import Diagnostic, HalbuildError, display_path
from halbuild.model.stage import TaskId

_SHOWN = 50
_TASKS_NAMED = 3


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
        errors_first = sorted(self.tasks, key=lambda diagnostic: diagnostic.severity)
        shown = sorted(errors_first[:_SHOWN], key=lambda diagnostic: diagnostic.severity == "error")
        paragraphs = [f"{diagnostic}\n  in {self._where(diagnostic)}" for diagnostic in shown]
        if hidden := len(self.tasks) - len(shown):
            paragraphs.append(f"... and {hidden:,} more; --only narrows a build down")
        return "\n".join(paragraphs)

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
