"""Say what a build would do, and why, grouped by cause. Nothing is built.

It takes the flags of the build that it is to explain.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import asdict

from halbuild.cli import options
from halbuild.engine.events import Console, Result
from halbuild.errors import counted, some
from halbuild.insight.causes import Cause, Effect, explain
from halbuild.insight.survey import dry_run
from halbuild.model import skipped
from halbuild.model.stage import TaskId

EXAMPLE = "halbuild explain imaging.yaml --debug-level 2"

_CAUSES_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    options.add_test_options(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("-a", "--all", action="store_true", help="list every cause and every task")
    add("--json", action="store_true", help="print them all as one object")


def run(arguments: argparse.Namespace) -> int:
    with dry_run(*options.resolve(arguments), Console()) as survey:
        effects, result = explain(survey), survey.result
    if arguments.json:
        causes = [asdict(cause) | asdict(effect) for cause, effect in effects.items()]
        answer = {"causes": causes, "stale": result.ran, "cached": result.cached}
        print(json.dumps(answer | {"skipped": skipped.as_json(result.skipped)}))
        return 0
    for line in skipped.summary(result.skipped):
        print(line)
    if effects:
        _print(effects, result, everything=arguments.all)
    else:
        print("up to date")
    return 0


def _print(effects: dict[Cause, Effect], result: Result, *, everything: bool) -> None:
    """Causes with the same effect share a paragraph."""
    alike = defaultdict(list)
    for cause, effect in list(effects.items())[: None if everything else _CAUSES_SHOWN]:
        alike[tuple(effect.direct), tuple(effect.following)].append(cause)
    cached = set(result.cached)
    for (direct, following), causes in alike.items():
        print(*causes, sep="\n")
        if everything:
            for indent, tasks in (("  ", direct), ("    then ", following)):
                for task in tasks:
                    print(f"{indent}{task} (in the cache)" if task in cached else indent + task)
        else:
            subjects = list(dict.fromkeys(TaskId.parse(task).subject for task in direct))
            print(f"  {counted(len(direct), 'task')}: {some(subjects)}")
            if following:
                print(f"  then up to {counted(len(following), 'more task')}")
    if hidden := len(effects) - sum(map(len, alike.values())):
        print(f"... and {counted(hidden, 'more cause')}; --all lists them")
    print(f"up to {len(result.ran):,} to run, {len(cached):,} in the cache")
