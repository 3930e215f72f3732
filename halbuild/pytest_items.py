"""A spec as a pytest collector, and its tests as items.

The items only report. The first one to run has the engine run all that pytest has selected, on
every core, and with the same records as `halbuild test`.
"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from halbuild.cli import options, verdicts
from halbuild.cli.parser import parse
from halbuild.engine.diagnostics import BuildFailed
from halbuild.engine.events import Console
from halbuild.errors import Diagnostic, HalbuildError
from halbuild.insight.survey import dry_run
from halbuild.model.stage import TEST_STAGES, VARIANT_STAGES, TaskId
from halbuild.model.verdicts import TestResult
from halbuild.options import Request, RunOptions
from halbuild.plan.selection import ParsedSpecs
from halbuild.session import Session


@dataclass(frozen=True)
class _Outcome:
    tests: dict[str, TestResult]
    errors: dict[str, list[Diagnostic]]
    """By the id of the task that failed."""


class SpecFile(pytest.File):
    request: Request
    run_options: RunOptions

    def collect(self) -> Iterator[pytest.Item]:
        flags = [word for each in self.config.getoption("halbuild") for word in shlex.split(each)]
        try:
            arguments = parse(["test", str(self.path), *flags])
            self.request, self.run_options = options.resolve(arguments)
            if not any(each.document.root.tests for each in ParsedSpecs(self.request).options):
                return
            (self.tasks, is_guess), failure = self._foreseen(), ""
            if is_guess:
                failure = self._compile()
                self.tasks, _ = self._foreseen()
        except SystemExit:
            raise pytest.UsageError(f"`halbuild test` does not take {shlex.join(flags)}") from None
        except HalbuildError as error:
            raise self.CollectError(str(error)) from None
        if failure:
            yield FailedBuild.from_parent(self, name="build", message=failure)
        for task in self.tasks:
            id = TaskId.parse(task)
            yield KernelTest.from_parent(self, name=f"{id.name}[{id.target}]", task=task)

    def _foreseen(self) -> tuple[list[str], bool]:
        """The tests, and whether that is a guess. Exports' names can come from their code."""
        with dry_run(self.request, self.run_options, Console()) as survey:
            stale = (TaskId.parse(task).stage for task in survey.result.ran)
            tasks = [test.task for test in survey.result.tests if test.task.startswith("test:")]
            return tasks, any(stage in VARIANT_STAGES for stage in stale)

    def _compile(self) -> str:
        """Build without testing, and return what went wrong."""
        try:
            with Session(self.run_options) as session:
                plain = self.request._replace(test=False, filter=(), seed=0, devices=())
                session.build(plain, Console())
        except BuildFailed as failure:
            return str(failure)
        return ""

    @cached_property
    def outcome(self) -> _Outcome:
        own = (each for each in self.session.items if each.parent is self)
        selected = [each.task for each in own if isinstance(each, KernelTest)]
        request = self.request
        if len(selected) < len(self.tasks):
            request = request._replace(filter=tuple(map(verdicts.pattern_for, selected)))
        with Session(self.run_options) as session, session.open(request, Console()) as build:
            tests = {test.task: test for test in session.run(build).tests}
            return _Outcome(tests, build.executor.diagnostics.errors_by_task())


class KernelTest(pytest.Item):
    def __init__(self, *, task: str, **keys: Any) -> None:
        super().__init__(**keys)
        self.task = task

    def runtest(self) -> None:
        spec = self.parent
        assert isinstance(spec, SpecFile)
        outcome, id = spec.outcome, TaskId.parse(self.task)
        if not (test := outcome.tests.get(self.task)) or test.status == "not run":
            others = (e for task, own in outcome.errors.items() for e in own if _builds(task))
            lines = ["it was not run, because the build failed", *dict.fromkeys(map(str, others))]
            pytest.fail("\n".join(lines), pytrace=False)
        if test.status == "skipped":
            pytest.skip(test.reason)
        self.add_report_section("call", "stdout", test.printed)
        # Any of the variants that disagree may be the wrong one, so all of them fail.
        for task in (self.task, str(id._replace(stage="agree", target=""))):
            if errors := outcome.errors.get(task):
                command = verdicts.command(task, spec.request, spec.run_options)
                lines = [*map(str, errors), f"to repeat it: {command}"]
                pytest.fail("\n".join(lines), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.task


class FailedBuild(pytest.Item):
    def __init__(self, *, message: str, **keys: Any) -> None:
        super().__init__(**keys)
        self._message = message

    def runtest(self) -> None:
        pytest.fail(self._message, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"building {self.path.name}"


def _builds(task: str) -> bool:
    return TaskId.parse(task).stage not in TEST_STAGES
