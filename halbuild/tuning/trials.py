"""Building candidates, and having them run, one at a time, in a worker that may crash or hang."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from halbuild.cache.store import Store
from halbuild.engine.build import Build
from halbuild.engine.events import Listener
from halbuild.engine.folder import BuildFolder
from halbuild.engine.job import Places
from halbuild.engine.keys import ToolVersions
from halbuild.engine.worker import Failure, WorkItem, WorkRequest
from halbuild.engine.workers import WorkerPool
from halbuild.errors import CompileError, HalbuildError
from halbuild.model.action import Digest, Record, Step, digest_of
from halbuild.model.stage import TaskId
from halbuild.model.tuning import Candidate, Space, source_digest
from halbuild.model.views import observe
from halbuild.options import Request, RunOptions
from halbuild.package.archive import Package
from halbuild.plan.case_steps import IdentifyDevice
from halbuild.plan.cases import device_tools
from halbuild.runtime.choice import variants_of
from halbuild.session import Session
from halbuild.testing.devices import DeviceIdentity
from halbuild.tuning.steps import Circumstances, Entrant, TryCandidate

T = TypeVar("T")


@dataclass(frozen=True)
class Built:
    package: str
    entrants: dict[Candidate, Entrant]
    skipped: dict[Candidate, str]
    """The reason for each candidate that is no entrant."""
    sources: dict[tuple[Candidate, str], str]
    """An entrant and a target -> the digest by which later builds notice an edit."""


class Builder:
    """Builds candidates for one kind of device, in the session's folder."""

    def __init__(
        self, session: Session, request: Request, module: str, targets: Sequence[str]
    ) -> None:
        self.jobs = session.options.workers
        self._session, self._module = session, module
        self._request = request._replace(targets=tuple(targets), link=False)

    def has_target_for(self, space: Space, candidate: Candidate) -> bool:
        return not space.exports[candidate.export].targets.isdisjoint(self._request.targets)

    def build(self, space: Space, candidates: Sequence[Candidate]) -> Built:
        """One failure leaves no package, so the others are then built again, from their records.
        A candidate's warnings are left to the build of the winners."""
        skipped: dict[Candidate, str] = {}
        while left := [each for each in candidates if each not in skipped]:
            request = self._request._replace(trials=tuple((c.export, c.constants) for c in left))
            with self._session.open(request, Listener()) as build:
                if not (result := self._session.run(build)).ok:
                    skipped |= _broken(build, space, left)
                    continue
                entrants = _entrants(result.packages, space, left)
                sources = self._sources(build, space, entrants)
            reasons = {each.executable: each.reason for each in result.skipped}
            for each in (each for each in left if each not in entrants):
                why = reasons.get(space.executable_of(each), f"there is no '{each.name}'")
                skipped[each] = f"is unsupported: {why}"
            return Built("".join(result.packages), entrants, skipped, sources)
        return Built("", {}, skipped, {})

    def _sources(
        self, build: Build, space: Space, candidates: Iterable[Candidate]
    ) -> dict[tuple[Candidate, str], str]:
        tasks = {
            (each, target): str(
                TaskId("configure", self._module, space.executable_of(each), target)
            )
            for each in candidates
            for target in space.exports[each.export].targets.intersection(self._request.targets)
        }
        build.executor.load((), tasks.values())
        records = build.executor.records
        return {key: source_digest(records[task].products) for key, task in tasks.items()}


def _broken(build: Build, space: Space, candidates: Sequence[Candidate]) -> dict[Candidate, str]:
    """Why each candidate that failed did so. Raises the errors if they are no candidate's."""
    by_task = build.executor.diagnostics.errors_by_task()
    first = {TaskId.parse(task).name: errors[0] for task, errors in by_task.items()}
    reasons = {
        each: f"does not build: {f'{error.where}: ' if error.where else ''}{error.message}"
        for each in candidates
        if (error := first.get(space.executable_of(each)))
    }
    if not reasons:
        raise CompileError.of(first.values())
    return reasons


def _entrants(
    packages: Sequence[str], space: Space, candidates: Sequence[Candidate]
) -> dict[Candidate, Entrant]:
    described: dict[str, list[object]] = {}
    for path in packages:
        with Package(path) as package:
            for variant in variants_of(package.manifest):
                needs = variant.targets, variant.requires, variant.condition
                for export in variant.exports:
                    code = digest_of(package.read(export.binary))
                    described.setdefault(export.name, []).append((needs, export, code))
    return {
        each: Entrant(
            each.name,
            tuple(each.values.items()),
            space.tile_of(each),
            digest_of(msgspec.json.encode(described[each.name])),
        )
        for each in candidates
        if each.name in described
    }


class Runner:
    """Runs steps on one device. Their results stay in the folder, and not in a cache that other
    machines may share."""

    def __init__(
        self, pool: WorkerPool, options: RunOptions, root: str, device: str, *, again: bool
    ) -> None:
        self.device = device
        self._pool, self._timeout, self._reuse = pool, options.timeout, not again
        folder = BuildFolder(options.output)
        self._store, self._locks = Store(folder / "timings"), folder / "timings.lock"
        self._places = Places(root, self._store.folder, self._store.folder, {})
        tools = device_tools(device.partition(":")[0], TryCandidate.__module__)
        self._tools = ToolVersions(observe).digest(tools)
        os.makedirs(folder.path, exist_ok=True)
        (product, *_), _ = self._run(IdentifyDevice(device, ""), [], cached=False)
        self.identity = msgspec.json.decode(self._store.load(product), type=DeviceIdentity)

    def run(
        self, step: Step, given: Circumstances, kind: type[T], *, patience: int = 1
    ) -> tuple[T, bool]:
        """The product, and whether it was measured now. The step may take `patience` times the
        time limit. Raises HalbuildError if the step fails, and then stores nothing."""
        agreed = [each.data for each in given.reference[1]] if given.reference else None
        keyed = self.identity, os.environ.get("HALBUILD_THREADS"), agreed
        inputs = [[self._store.put(msgspec.json.encode(each))] for each in (keyed, given)]
        (product, *_), ran = self._run(step, inputs, patience, cached=True)
        return msgspec.json.decode(self._store.load(product), type=kind), ran

    def _run(
        self, step: Step, inputs: Sequence[Sequence[Digest]], patience: int = 1, *, cached: bool
    ) -> tuple[Sequence[Digest], bool]:
        item = WorkItem(step, self._tools, dumping=False, cached=cached, last_key="")
        request = WorkRequest([item], inputs, "", self._places, self._locks, self._reuse)
        ((_, reply),) = self._pool.run([request], patience * self._timeout)
        if isinstance(reply.outcome, Failure):
            error = reply.outcome.error
            raise error if isinstance(error, HalbuildError) else CompileError(str(error))
        assert isinstance(reply.outcome, Record)
        return reply.outcome.products, reply.span is not None
