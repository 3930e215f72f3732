"""What a worker does for `halbuild tune`. These are steps like a test's, and are cached like them:
by their keys, and by the files that the user's case has read."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, ClassVar

import msgspec
from msgspec import Struct

from halbuild.errors import CompileError, DeviceError, KernelError, WorkerSpoilt
from halbuild.model.action import Digest, Workspace
from halbuild.model.library import Pairs
from halbuild.model.source import FunctionName
from halbuild.plan.verdicts import StoredResult

if TYPE_CHECKING:
    from halbuild.tuning.timing import TimedCase

FAILS, DISAGREES = "fails its case", "disagrees"


class Entrant(Struct, frozen=True):
    """A candidate that has been built."""

    name: str
    values: Pairs
    tile: tuple[int, ...]
    code: Digest
    """Of all its variants for the device."""


class Circumstances(Struct, frozen=True):
    """What a step is told, and that its result is taken not to depend on."""

    package: str
    to_beat: dict[int, float] = {}
    """The shortest time so far for each size."""
    reference: tuple[str, tuple[StoredResult, ...]] | None = None
    """The first candidate that passed, and what it gave to `case.agree`."""


class Trial(Struct, frozen=True):
    """A candidate that has passed its case."""

    seconds: dict[int, float]
    """By size."""
    shared: tuple[StoredResult, ...] = ()


class Race(Struct, frozen=True):
    """A final. The lists have an item for each entrant."""

    seconds: list[float]
    targets: list[str]
    date: str


class Unfit(CompileError):
    """The candidate does not count. As with a failed test nothing is stored, since the cause may
    pass, as when another program had the device's memory."""


class TryCandidate(Struct, frozen=True):
    """Its keyed input describes the device and the reference's results, and the other is the
    `Circumstances`. Its product is a `Trial`."""

    entrant: Entrant
    case: FunctionName
    device: str

    runs_kernels: ClassVar = True
    keyed_inputs: ClassVar = 1

    def run(self, job: Workspace) -> Sequence[Digest]:
        from halbuild.tuning.timing import fastest_time

        given = job.decoded(job.inputs[1][0], Circumstances)
        with ExitStack() as stack:
            case = _passed(job, self.entrant, self.case, self.device, given, stack)
            with WorkerSpoilt.amending():
                seconds = {
                    size: fastest_time(kept, given.to_beat.get(size))
                    for size, kept in sorted(case.kept.items())
                }
        shared = () if given.reference else [StoredResult.of(job, e, "") for e in case.shared]
        trial = Trial(seconds, shared=tuple(shared))
        return *_stored(job, trial), *(each.data for each in shared)


class RunFinal(Struct, frozen=True):
    """Its inputs are as those of `TryCandidate`. Its product is a `Race`."""

    entrants: tuple[Entrant, ...]
    case: FunctionName
    device: str
    size: int
    """0 stands for all of the case's dispatches together."""

    runs_kernels: ClassVar = True
    keyed_inputs: ClassVar = 1

    def run(self, job: Workspace) -> Sequence[Digest]:
        from halbuild.tuning.timing import race

        given, finalists, targets = job.decoded(job.inputs[1][0], Circumstances), [], []
        with ExitStack() as stack:
            for entrant in self.entrants:
                try:
                    case = _passed(job, entrant, self.case, self.device, given, stack)
                except Unfit as unfit:
                    message = f"'{entrant.name}' passed its case once, and now {unfit.message}"
                    hint = "a `checked` target finds races; `require` can rule the candidate out"
                    raise CompileError(message, hint=hint) from None
                wanted = (own for size, own in case.kept.items() if self.size in (0, size))
                finalists.append([dispatch for own in wanted for dispatch in own])
                targets.append(case.target)
            with WorkerSpoilt.amending():
                seconds = race(finalists)
        date = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())
        return _stored(job, Race(seconds, targets, date))


def _passed(
    job: Workspace,
    entrant: Entrant,
    function: FunctionName,
    device: str,
    given: Circumstances,
    stack: ExitStack,
) -> "TimedCase":
    """Runs the case. Raises `Unfit`, or `WorkerSpoilt` if the device has failed."""
    from halbuild import runtime
    from halbuild.testing.agreement import disagreements
    from halbuild.testing.running import run_case
    from halbuild.tuning.timing import TimedCase

    try:
        module = stack.enter_context(runtime.load(given.package, device))
        module.kernel(entrant.name)
    except DeviceError as error:
        raise Unfit(f"does not fit: {error.message.splitlines()[-1].strip()}") from None
    case = TimedCase(module, entrant.name, dict(entrant.values), entrant.tile)
    try:
        outcome = run_case(job, function, case)
    except WorkerSpoilt:
        raise
    except (CompileError, KernelError) as error:
        where = error.diagnostics[0].where
        place = f" at {where.path}:{where.line}" if where and where.path != function.file else ""
        raise Unfit(f"{FAILS}{place}: {error.message}") from None
    if outcome.skipped:
        raise Unfit(f"is skipped by its case: {outcome.skipped}")
    if not case.kept:
        raise Unfit("is not dispatched by its case")
    if given.reference:
        name, stored = given.reference
        results = {name: [each.loaded(job) for each in stored], entrant.name: case.shared}
        if difference := next(disagreements(results), None):
            raise Unfit(f"{DISAGREES}: {difference}")
    return case


def _stored(job: Workspace, value: object) -> tuple[Digest]:
    return (job.store(msgspec.json.encode(value)),)
