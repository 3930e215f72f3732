"""Keeping a case's dispatches, and timing them."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from halbuild.errors import UsageError
from halbuild.runtime import Device, Module
from halbuild.runtime.bindings import Resource, bind, list_lengths
from halbuild.runtime.commands import Argument, Bytes, HostArray, Launch, Recording, Region
from halbuild.runtime.device import Specialization
from halbuild.runtime.grid import Extent, size_of, tiled, workgroup_count
from halbuild.runtime.push import Push, pack_push_constants
from halbuild.runtime.warm_up import warm_up
from halbuild.testing.case import Case
from halbuild.user_code.reads import unwatched

_FEWEST_SAMPLES, _MOST_SAMPLES = 3, 12
_SAMPLING_SECONDS = 0.01
_HOPELESS = 1.5
"""A candidate is dropped if it takes this many times as long as the fastest so far."""
_BEYOND_DISTURBANCE = 0.2
"""In seconds. One sample proves nothing unless it is this much too long, since the system may have
run something else meanwhile."""

_FEWEST_ROUNDS, _MOST_ROUNDS = 7, 41
_RACE_SECONDS = 1.0
_BEHIND = 1.1
"""A finalist leaves when even its best time is this many times the leader's median."""


@dataclass(frozen=True)
class KeptDispatch:
    device: Device
    recording: Recording
    arguments: Sequence[Argument]
    before: Sequence[tuple[Region, Bytes]]
    """What was in each buffer that the kernel may write."""

    def time(self) -> float:
        """A kernel that appends, or works in place, must meet the same data in every run."""
        warm_up(self.device)
        with self.device.lock:
            for region, data in self.before:
                region.memory.write(region.offset, data)
            return self.recording.time(self.arguments)


class TimedCase(Case):
    """A case that keeps a copy of each dispatch, with its data on the device."""

    def __init__(
        self, module: Module, name: str, constants: Mapping[str, str], tile: tuple[int, ...]
    ) -> None:
        super().__init__(module, name, module.variant(name).targets[0])
        self.axes |= constants
        self.kept: dict[int, list[KeptDispatch]] = {}
        """By size."""
        self._tile = tile

    def dispatch(
        self,
        workgroups: Extent | None = None,
        bindings: Sequence[Resource | Sequence[Resource]] = (),
        push: Push = None,
        *,
        workload: Extent | None = None,
        specialize: Specialization | None = None,
        export: str | None = None,
    ) -> None:
        if export not in (None, self.name):  # Its code would be in no key, and it may not be built.
            raise UsageError(f"a case cannot dispatch another export, '{export}', during tuning")
        layout, size = self.export.layout, size_of(workgroups, workload)
        with unwatched():
            lengths = list_lengths(layout, bindings) if layout.has_open_arrays else ()
            kernel = self._module.kernel(self.name, specialize, lengths=lengths)
            if self._tile and workgroups is None and workload is not None:
                workgroups, workload = tiled(self._tile, workload), None
            if all(grid := workgroup_count(self.device, kernel.export, workgroups, workload)):
                indices, arguments = bind(self.device, kernel.export, bindings)
                launch = Launch(kernel, grid, indices, pack_push_constants(kernel.export, push))
                self.kept.setdefault(size, []).append(self._keep(launch, indices, arguments))
        super().dispatch(workgroups, bindings, push, workload=workload, specialize=specialize)

    def _keep(
        self, launch: Launch, indices: Sequence[int], given: Sequence[Argument]
    ) -> KeptDispatch:
        device = self.device
        arguments = [device.upload(a.data).region if isinstance(a, HostArray) else a for a in given]
        pairs = zip(launch.kernel.export.layout.descriptors, indices, strict=True)
        before = []
        with device.lock:
            for index in {n for binding, n in pairs if binding.is_buffer and not binding.read_only}:
                if (region := arguments[index]).nbytes:
                    region.memory.read(region.offset, data := np.empty(region.nbytes, np.uint8))
                    before.append((region, data))
            return KeptDispatch(device, device.record([[launch]]), arguments, before)


def _total(dispatches: Sequence[KeptDispatch]) -> float:
    """A clock may be too coarse for a tiny kernel, and times are divided by one another."""
    return max(sum(each.time() for each in dispatches), 1e-9)


def fastest_time(dispatches: Sequence[KeptDispatch], to_beat: float | None) -> float:
    """The least of a few samples. It takes the least because a disturbance only ever adds time,
    and so the first sample can serve as the warm-up."""
    times: list[float] = []
    while len(times) < _FEWEST_SAMPLES or (
        len(times) < _MOST_SAMPLES and sum(times) < _SAMPLING_SECONDS
    ):
        times.append(_total(dispatches))
        doubt = _BEYOND_DISTURBANCE if len(times) == 1 else 0
        if to_beat and min(times) > to_beat * _HOPELESS + doubt:
            break
    return min(times)


def _turn(dispatches: Sequence[KeptDispatch]) -> float:
    """The other finalists have pushed this one's code and data out of the caches. A short run would
    show that, and so its time would depend on how many finalists there are."""
    first = _total(dispatches)
    return _total(dispatches) if first < _SAMPLING_SECONDS else first


def race(finalists: Sequence[Sequence[KeptDispatch]]) -> list[float]:
    """Each one's median. They run in turns, so that a change of clock or load meets them all.

    A finalist that leaves early misses later changes. So it keeps the ratio by which it was behind
    the leader, and cannot win just because the machine was quicker at first."""
    for each in finalists:
        _total(each)  # This is the warm-up.
    times: list[list[float]] = [[] for _ in finalists]
    running, behind = list(range(len(finalists))), dict[int, float]()
    for rounds in range(1, _MOST_ROUNDS + 1):
        running.append(running.pop(0))  # Each round has another order.
        for index in running:
            times[index].append(_turn(finalists[index]))
        medians = {index: statistics.median(times[index]) for index in running}
        lead = min(medians.values())
        if rounds >= _FEWEST_SAMPLES:
            behind |= {n: medians[n] / lead for n in running if min(times[n]) > lead * _BEHIND}
            running = [index for index in running if index not in behind]
        if rounds >= _FEWEST_ROUNDS and (len(running) == 1 or sum(map(sum, times)) > _RACE_SECONDS):
            break
    return [lead * behind[n] if n in behind else medians[n] for n in range(len(finalists))]
