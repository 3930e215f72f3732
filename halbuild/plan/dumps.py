"""Dump tasks. Each follows the task that it shows, so turning them on changes no other key."""

import posixpath
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from halbuild.model.action import Action, Digest, Step, Workspace
from halbuild.model.stage import TaskId

INTERMEDIATES = "intermediates"


class Dump(Struct, frozen=True):
    """Its inputs are those of the first step to `replay`, and then the products of `step`.

    A step whose products show all that there is to see has a method `dump(job, products)`. For the
    rest, such as the LLVM IR behind an object file, steps run again with a job that is `dumping`.
    """

    step: Any
    replay: tuple[Step, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        *inputs, products = job.inputs
        job.inputs = inputs
        for step in self.replay:
            job.dumps.clear()
            job.inputs = [step.run(job)]
        job.inputs = inputs
        if hasattr(self.step, "dump"):
            self.step.dump(job, products)
        job.emitted = {path: d for path, d in job.emitted.items() if self.may_emit(path)}
        return ()

    def may_emit(self, path: str) -> bool:
        """A backend's `serialize` may write intermediates of its own, such as object files."""
        may_emit = getattr(self.step, "may_emit", lambda path: False)
        return posixpath.dirname(path) == INTERMEDIATES and bool(may_emit(path))


def dump_action(action: Action, prefix: str, replay: Sequence[Action] = ()) -> Action:
    """The task that dumps `action`. `prefix` is its files' path up to the stage's name."""
    task = TaskId.parse(action.id)
    steps = tuple(each.step for each in replay)
    shows_inputs = task.stage in ("materialize", "package")
    inputs = replay[0].needs if replay else action.needs if shows_inputs else ()
    return Action(
        str(task.dump),
        action.owner,
        Dump(action.step, steps),
        tuple(dict.fromkeys(tool for each in (*replay, action) for tool in each.tools)),
        (*inputs, action.id),
        action.target,
        f"{prefix}.{task.stage}",
        all(each.cached for each in (*replay, action)),
        action.origins,
    )
