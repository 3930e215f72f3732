"""The steps of `halbuild test`. The main process loads these, so they import NumPy only to run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import msgspec
from msgspec import Struct

from halbuild.errors import CompileError
from halbuild.model.action import Digest, Workspace
from halbuild.model.library import Pairs
from halbuild.model.source import FunctionName
from halbuild.plan.excerpts import Excerpt
from halbuild.plan.verdicts import StoredResult, Verdict

if TYPE_CHECKING:
    from halbuild.runtime import Module


class IdentifyDevice(Struct, frozen=True):
    """Its product is in the key of every test on the device. It runs again after a reboot, or when
    a driver's files or variables change, and the tests run again only if its product differs."""

    device: str
    surroundings: Digest
    required: bool = False
    """Whether the user has named the device, so that its absence is an error."""

    runs_kernels: ClassVar = True
    crash_hint: ClassVar = "the driver may be broken; --target can leave its targets out"

    def run(self, job: Workspace) -> Sequence[Digest]:
        from halbuild.testing.devices import identify, record_driver

        identify.cache_clear()
        identity = identify(self.device)
        record_driver(job)
        if identity.missing and self.required:
            raise CompileError(f"--device {self.device}: {identity.missing}")
        return [job.store(msgspec.json.encode(identity))]


class RunCases(Struct, frozen=True):
    """One test. Its first input is the device's identity, and its products are a `Verdict` and the
    arrays that this names.

    The inputs that are in its key are its own kernels' code. Those after them are the buckets that
    the code was linked into, which change with every neighbour.
    """

    name: str
    cases: tuple[FunctionName, ...]
    device: str
    seed: int
    excerpt: Excerpt
    keyed_inputs: int
    function: object = None
    """If a function is tested, whatever defines it and is in no keyed input."""
    timeout: int | None = None

    runs_kernels: ClassVar = True

    def narrowed(self, inputs: Sequence[Sequence[Digest]]) -> list[Sequence[Digest]]:
        """A bucket has thousands of products, and its first two name all the others."""
        keyed, carriers = inputs[: self.keyed_inputs], inputs[self.keyed_inputs :]
        return [*keyed, *(products[:2] for products in carriers)]

    def run(self, job: Workspace) -> Sequence[Digest]:
        from halbuild.testing.devices import DeviceIdentity, opened

        identity = job.decoded(job.inputs[0][0], DeviceIdentity)
        if identity.missing:
            return Verdict(skipped=identity.missing).stored(job)
        device = opened(self.device, identity)
        if isinstance(loaded := self.excerpt.load(job, device), list):
            return Verdict(skipped=f"on {device}, {'; '.join(loaded)}").stored(job)
        try:
            with loaded as module:
                return self._verdict(job, module).stored(job)
        except CompileError as error:
            described = (
                replace(each, message=f"{each.message}\n{self.crash_hint}, on {device}")
                for each in error.diagnostics
            )
            raise type(error).of(described) from None

    def _verdict(self, job: Workspace, module: "Module") -> Verdict:
        from halbuild.testing.case import Case
        from halbuild.testing.running import run_case

        outcomes, shared = [], list[StoredResult]()
        for name in self.cases:
            is_function = self.function is not None
            case = Case(module, self.name, self.excerpt.target, self.seed, is_function=is_function)
            outcomes.append(run_case(job, name, case))
            prefix = f"{name.function}: " if len(self.cases) > 1 else ""
            shared += (StoredResult.of(job, each, prefix) for each in case.shared)
        skipped = "" if not all(each.skipped for each in outcomes) else outcomes[0].skipped
        printed = "\n".join(each.printed for each in outcomes if each.printed)
        return Verdict(skipped, printed, tuple(shared))

    @property
    def axes(self) -> Pairs:
        own = (each for each in self.excerpt.outlines if each.name == self.name)
        return next((each.labels[0][0].axes for each in own if self.function is None), ())

    @property
    def context(self) -> str:
        return "".join(f"{axis}={value}, " for axis, value in self.axes) + f"seed {self.seed}"

    @property
    def crash_hint(self) -> str:
        return f"testing {self.name} for {self.excerpt.target}, with {self.context}"


class SkipCases(Struct, frozen=True):
    """Stands for `RunCases` where the build has left the variant out."""

    reason: str

    def run(self, job: Workspace) -> Sequence[Digest]:
        return Verdict(skipped=self.reason).stored(job)


class CompareVariants(Struct, frozen=True):
    """Its inputs are the tests of one export or function that have called `case.agree`."""

    name: str
    targets: tuple[str, ...]
    context: str
    """The axes and the seed, in words."""

    def run(self, job: Workspace) -> Sequence[Digest]:
        from halbuild.testing.agreement import disagreements

        if len(self.targets) < 2:
            return Verdict(skipped="there is no second variant to agree with").stored(job)
        verdicts = (job.decoded(products[0], Verdict) for products in job.inputs)
        results = {
            target: [each.loaded(job) for each in verdict.shared]
            for target, verdict in zip(self.targets, verdicts, strict=True)
        }
        if lines := list(disagreements(results)):
            heading = f"the variants of '{self.name}' disagree"
            raise CompileError("\n".join([heading, *lines, f"with {self.context}"]))
        return Verdict().stored(job)
