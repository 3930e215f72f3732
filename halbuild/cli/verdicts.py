"""The results of tests: as a summary, as JSON, and the command that repeats a failure."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator

from halbuild import options
from halbuild.engine.events import Result
from halbuild.errors import UsageError, display_path
from halbuild.model.stage import TaskId
from halbuild.options import Request, RunOptions

_NAMED = 3
_FAILURES_LISTED = 20
_NOT_REPEATED = ("test", "filter", "seed", "jobs", "keep_going", "dry_run")
_GLOB_ESCAPES = str.maketrans({char: f"[{char}]" for char in "*?["})


def check_any(result: Result, request: Request) -> None:
    """A run that tests nothing must not look like one that passed."""
    if result.ok and not result.tests:
        if request.filter or request.partial:
            hint = "`halbuild graph --test` lists the tests' ids"
            raise UsageError("no test is selected", hint=hint)
        hint = 'add one, such as `tests: {"gemm_*": checks.py:gemm}`'
        raise UsageError("the spec has no tests", hint=hint)


def summary(result: Result, request: Request, run_options: RunOptions) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for test in result.tests:
        if test.status == "skipped":
            reasons.setdefault(test.reason, []).append(test.task.partition(":")[2])
    for reason, names in sorted(reasons.items(), key=lambda item: -len(item[1])):
        yield f"{len(names):,} skipped: {reason}"
        yield f"    {', '.join(names[:_NAMED])}{', ...' * (len(names) > _NAMED)}"
    failed = [test.task for test in result.tests if test.status == "failed"]
    for task in failed[:_FAILURES_LISTED]:
        yield f"FAILED {task}"
        yield f"    {command(task, request, run_options)}"
    if hidden := failed[_FAILURES_LISTED:]:
        yield f"... and {len(hidden):,} more; --json and --junit list them"
    yield _totals(result)


def _totals(result: Result) -> str:
    counts = Counter[str](test.status for test in result.tests)
    parts = [
        f"{counts[status]:,} {status}"
        for status in ("failed", "passed", "skipped", "not run")
        if counts[status]
    ]
    ran = set(result.ran)
    reused = sum(test.status == "passed" and test.task not in ran for test in result.tests)
    line = f"tests: {', '.join(parts) or 'none'}"
    line += f" ({reused:,} passed earlier, and did not run again)" if reused else ""
    if len(result.failed) > counts["failed"]:
        line += "; what failed to build was not tested"
    return line


def as_json(result: Result, command: Callable[[str], str]) -> list[dict[str, object]]:
    ran = {*result.ran, *result.failed}
    return [
        {
            "id": test.task,
            "status": test.status,
            "ran": test.task in ran,
            "reason": test.reason or None,
            "seconds": round(test.seconds, 6),
            "printed": test.printed or None,
            "command": command(test.task) if test.status == "failed" else None,
        }
        for test in result.tests
    ]


def command(task: str, request: Request, run_options: RunOptions) -> str:
    """It has the other options of this run, so that nothing is built again. Those of a remote
    cache are left out, since they may hold a password."""
    words = ["halbuild", "test", *(_as_word(display_path(spec)) for spec in request.specs)]
    values = request._asdict() | run_options._asdict()
    usual = options.run_options({})._asdict()
    for name, default, option in options.declared():
        value, is_remote = values[name], name.startswith("remote_")
        if is_remote or name in _NOT_REPEATED or option.group == options.CLUSTER:
            continue
        if value == usual.get(name, default):
            continue
        flag = option.flag if option.flag.startswith("--") else f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{flag[2:]}")
            continue
        for each in value if isinstance(value, tuple) else [value]:
            words += _flag_with(flag, "=".join(each) if isinstance(each, tuple) else str(each))
    words += _flag_with("--filter", pattern_for(task))
    return shlex.join([*words, "--seed", str(request.seed)])


def pattern_for(task: str) -> str:
    """A comparison is selected along with all the tests that it needs."""
    pattern = TaskId.parse(task).subject.translate(_GLOB_ESCAPES)
    return f"{TaskId.parse(task).stage}:{pattern}"


def _flag_with(flag: str, value: str) -> list[str]:
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]


def _as_word(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
