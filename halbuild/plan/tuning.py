"""A module's tuned names: the manifest's picks, and the task that warns of stale winners."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from halbuild.errors import Diagnostic
from halbuild.model.action import Action, Digest, Owner, Workspace
from halbuild.model.library import Library
from halbuild.model.stage import TaskId
from halbuild.model.tuning import Pick, source_digest
from halbuild.plan.executables import Translated
from halbuild.plan.names import task_id
from halbuild.plan.variants import step_code

_HINT = "run `halbuild tune` on that device, or delete the entry"


class CheckTuned(Struct, frozen=True):
    """Its inputs are the winners' `configure`. Each warning is `about` its index."""

    winners: tuple[tuple[str, str], ...]
    """Each one's name, and the digest that it had when it was measured."""
    warnings: tuple[str, ...]
    """What the planner found, which only a task can report."""

    def run(self, job: Workspace) -> Sequence[Digest]:
        changed = [
            f"'{name}' has changed since it won" * (source_digest(products) != digest)
            for (name, digest), products in zip(self.winners, job.inputs, strict=True)
        ]
        for index, message in enumerate([*changed, *self.warnings]):
            if message:
                job.warn(Diagnostic(f"stale: {message}", None, _HINT, str(index), "warning"))
        return ()


def built_picks(library: Library, translated: Sequence[Translated]) -> dict[str, tuple[Pick, ...]]:
    """Each tuned name's picks, without those that were skipped or not asked for."""
    built = {(name, each.variant.target.device) for each in translated for name in each.exports}
    picks = {
        tuning.name: tuple(pick for pick in tuning.picks if (pick.export, pick.device) in built)
        for tuning in library.tunings
    }
    return {name: own for name, own in picks.items() if own}


def tuned_actions(
    library: Library, translated: Sequence[Translated], *, compares_code: bool
) -> Iterator[Action]:
    variants = {
        (name, each.variant.target.name): each.variant
        for each in translated
        for name in (each.exports if compares_code else ())
    }
    for tuning in library.tunings:
        measured = [each for each in tuning.measured if (each.export, each.target) in variants]
        if not (measured or tuning.stale):
            continue
        winners = (variants[each.export, each.target] for each in measured)
        places = [*(each.where for each in measured), *(where for _, where in tuning.stale)]
        yield Action(
            str(TaskId("check-tuned", library.module, tuning.name)),
            Owner(library.module, library.spec),
            CheckTuned(
                tuple((each.export, each.digest) for each in measured),
                tuple(message for message, _ in tuning.stale),
            ),
            step_code(CheckTuned),
            tuple(task_id("configure", library, v.executable, v.target) for v in winners),
            origins={str(index): where for index, where in enumerate(places)},
        )
