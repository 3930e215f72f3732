"""The planner of `agree` tasks. Only running a case shows whether it calls `case.agree`."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from halbuild.model.action import Action, Digest, Owner, PlanJob
from halbuild.model.stage import TaskId

_SHARES = ("shares results",)


class Group(Struct, frozen=True, array_like=True):
    """The tests of one export or function."""

    name: str
    targets: tuple[str, ...]
    context: str


class ChooseComparisons(Struct, frozen=True):
    """Its inputs are the tests of each group, in turn."""

    owner: Owner
    groups: tuple[Group, ...]

    def observe(self, inputs: Sequence[Sequence[Digest]]) -> Sequence[Sequence[Digest]]:
        """A test's products after its verdict are the arrays that it shares."""
        return [_SHARES if len(products) > 1 else () for products in inputs]

    def plan(self, job: PlanJob) -> Iterator[Action]:
        from halbuild.plan.case_steps import CompareVariants
        from halbuild.toolchain.code import code_of
        from halbuild.toolchain.tools import PYTHON

        module, observed = self.owner.module, iter(job.inputs)
        for group in self.groups:
            if targets := tuple(target for target in group.targets if next(observed)):
                yield Action(
                    str(TaskId("agree", module, group.name)),
                    self.owner,
                    CompareVariants(group.name, targets, group.context),
                    (*code_of(CompareVariants.__module__), PYTHON),
                    tuple(str(TaskId("test", module, group.name, each)) for each in targets),
                )
