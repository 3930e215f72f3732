"""Tuning all that a request names, on each device that is here, and writing the tuned files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from halbuild.cache.store import write_whole
from halbuild.engine.events import Console
from halbuild.engine.folder import BuildFolder
from halbuild.engine.workers import WorkerPool
from halbuild.errors import DeviceError, HalbuildError, UsageError, suggest
from halbuild.model.library import Library
from halbuild.model.tuning import Tuning
from halbuild.options import Request, RunOptions
from halbuild.session import Session
from halbuild.spec.names import selects
from halbuild.spec.nodes import Text
from halbuild.spec.tuned_file import Entries, check_size, merged, read_tuned, tuned_path, tuned_text
from halbuild.tuning.outcome import Outcome, tuning_folder
from halbuild.tuning.search import Budget
from halbuild.tuning.trials import Builder, Runner
from halbuild.tuning.tuner import Progress, Tuner

_QUIET_THREADS = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}
"""After a case has computed its reference, NumPy's threads would spin while kernels are timed."""


@dataclass(frozen=True)
class Choices:
    names: Sequence[str] = ()
    """Patterns for the tuned names. With none, all are tuned."""
    devices: Sequence[str] = ()
    """With none, the first of each kind that the targets run on."""
    again: bool = False


class Tunings:
    """It holds the build folder's lock, so that no build there disturbs the timing."""

    def __init__(self, request: Request, options: RunOptions, choices: Choices) -> None:
        self._request, self._choices = request, choices
        self._folder = BuildFolder(options.output)
        self._options = options._replace(output=tuning_folder(self._folder), keep_going=True)
        self.absent: dict[str, str] = {}
        """The kinds of device that could not be opened, with the reasons."""

    def tuners(self, libraries: Sequence[Library]) -> Iterator[tuple[Library, Tuner]]:
        wanted = self._wanted(libraries)
        for name, value in _QUIET_THREADS.items():
            os.environ.setdefault(name, value)
        with (
            self._folder.locked(Console().note),
            Session(self._options) as session,
            closing(WorkerPool(1)) as on_device,  # A build may replace its own pool's workers.
        ):
            session.pool.open(warm=True)  # A compiler loads while the device opens.
            for library, tuning in wanted:
                request = self._request_for(library)
                for device in self._devices(library, tuning):
                    if runner := self._runner(on_device, library, device):
                        targets = self._targets(library, device.partition(":")[0])
                        builder = Builder(session, request, library.module, targets)
                        yield library, Tuner(library.module, tuning, builder, runner)

    def outcomes(
        self, libraries: Sequence[Library], budget: Budget, progress: Progress
    ) -> Iterator[tuple[Library, Outcome]]:
        """Each is in its tuned file before the next search begins."""
        for library, tuner in self.tuners(libraries):
            outcome = tuner.run(budget, progress)
            outcome.save(self._folder)
            if outcome.finals:
                update(library.spec, {Text(outcome.name): {Text(outcome.device): outcome.entry()}})
            yield library, outcome

    def _wanted(self, libraries: Sequence[Library]) -> list[tuple[Library, Tuning]]:
        every = [(library, tuning) for library in libraries for tuning in library.tunings]
        if not every:
            raise UsageError("there is nothing to tune", hint="add `tune:` to the spec")
        names, patterns = [tuning.name for _, tuning in every], self._choices.names
        for pattern in (each.removeprefix("!") for each in patterns):
            if not selects([pattern], *names):
                hint = suggest(pattern, names)
                raise UsageError(f"no tuned name matches --only '{pattern}'", hint=hint)
        wanted = [pair for pair in every if not patterns or selects(patterns, pair[1].name)]
        kinds = {kind for library, tuning in wanted for kind in self._kinds(library, tuning)}
        for device in self._choices.devices:
            if (kind := device.partition(":")[0]) not in kinds:
                hint = suggest(kind, sorted(kinds))
                raise UsageError(f"no candidate is built for --device {device}", hint=hint)
        return wanted

    def _request_for(self, library: Library) -> Request:
        """The other specs stay out of the build, and so do the options that only they have."""
        own = tuple(pair for pair in self._request.set if pair[0] in dict(library.options))
        return self._request._replace(specs=(library.spec,), set=own)

    def _targets(self, library: Library, kind: str) -> list[str]:
        patterns = self._request.targets or ["*"]
        own = (target for target in library.targets if target.device == kind)
        return [target.name for target in own if selects(patterns, target.name, target.backend)]

    def _kinds(self, library: Library, tuning: Tuning) -> list[str]:
        kinds: Iterable[str] = dict.fromkeys(target.device for target in library.targets)
        built = set[str]().union(*(member.targets for member in tuning.space.exports.values()))
        kinds = (kind for kind in kinds if kind in tuning.defaults)
        return [kind for kind in kinds if built.intersection(self._targets(library, kind))]

    def _devices(self, library: Library, tuning: Tuning) -> list[str]:
        kinds, named = self._kinds(library, tuning), self._choices.devices
        return [each for each in named or kinds if each.partition(":")[0] in kinds]

    def _runner(self, pool: WorkerPool, library: Library, device: str) -> Runner | None:
        try:
            runner = Runner(pool, self._options, library.root, device, again=self._choices.again)
            reason = runner.identity.missing
        except HalbuildError as error:
            reason = error.message
        if not reason:
            return runner
        if self._choices.devices:
            raise DeviceError(f"--device {device}: {reason}")
        self.absent[device] = reason
        return None


def merge(spec: str, theirs: Entries) -> list[tuple[Text, Text, str]]:
    """Add another machine's entries. Its file may have an old copy of one of ours, so the later of
    two is kept. Gives each entry's name and device, and what became of it."""
    ours, taken, fates = read_tuned(tuned_path(spec), {}), Entries(), []
    for name, devices in theirs.items():
        for device, entry in devices.items():
            own = ours.get(name, {}).get(device)
            if own and own.is_later_than(entry):
                fates.append((name, device, "passed over, since ours is later"))
            else:
                taken.setdefault(name, {})[device] = entry
                fates.append((name, device, "replaced ours" if own else "added"))
    update(spec, taken)
    return fates


def update(spec: str, entries: Entries) -> None:
    """Put these into a spec's tuned file, and keep its other entries. If that changes nothing, the
    file keeps its comments and its times."""
    path = os.path.realpath(tuned_path(spec))
    before = read_tuned(path, {})
    if (text := tuned_text(merged(before, entries))) != tuned_text(before):
        check_size(data := text.encode(), path)  # No build could read a larger file.
        write_whole(path, [data], os.path.dirname(path))
