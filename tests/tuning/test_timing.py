"""How candidates are timed, on clocks that the tests set."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from halbuild.runtime import warm_up
from halbuild.tuning import timing


class Clock:
    """Stands for a dispatch, whose times are given."""

    def __init__(self, log, name, times):
        self.log, self.name, self.times = log, name, iter(times)

    def time(self):
        self.log.append(self.name)
        return next(self.times)


def test_a_slow_candidate_is_dropped_early_but_not_for_one_cold_run():
    log = []
    assert timing.fastest_time([Clock(log, "slow", [5.0])], to_beat=1.0) == 5.0
    assert timing.fastest_time([Clock(log, "poor", [0.03, 0.02])], to_beat=0.01) == 0.02
    assert timing.fastest_time([Clock(log, "cold", [0.1, 0.012, 0.009])], to_beat=0.01) == 0.009
    assert log == ["slow", "poor", "poor", "cold", "cold", "cold"]


def test_finalists_take_turns_so_that_a_drifting_clock_favours_none():
    log, drift = [], iter(np.linspace(1e-3, 2e-3, 200))
    costs = {"a": 1.0, "b": 0.95, "far": 3.0}
    clocks = [Clock(log, n, map(lambda t, c=c: c * t, drift)) for n, c in costs.items()]
    a, b, _ = timing.race([[clock] for clock in clocks])
    assert b < a
    assert (log.count("far"), log.count("a"), log.count("b")) == (7, 83, 83)


def test_a_finalist_that_left_early_cannot_win_because_the_machine_then_slowed_down():
    quick, slow = timing.race(
        [[Clock([], "quick", [0.01] * 4 + [0.05] * 40)], [Clock([], "slow", [0.02] * 4)]]
    )
    assert (quick, slow) == (0.05, 0.1)


def test_a_finalist_is_not_timed_with_the_caches_that_another_left():
    class Cached:
        last = None

        def __init__(self, warm, cold):
            self.warm, self.cold = warm, cold

        def time(self):
            is_warm, Cached.last = Cached.last is self, self
            return self.warm if is_warm else self.cold

    assert timing.race([[Cached(80e-6, 98e-6)], [Cached(84e-6, 89e-6)]]) == [80e-6, 84e-6]


@pytest.mark.parametrize(("name", "loads"), [("lavapipe", [3, 0, 3]), ("local", [0, 0, 0])])
def test_a_vulkan_device_is_loaded_before_a_run_unless_it_is_still_warm(
    request, monkeypatch, name, loads
):
    device, ticks, ran = request.getfixturevalue(name), count(), []
    run = device.run_recording
    monkeypatch.setattr(warm_up, "_warm_until", {})
    monkeypatch.setattr(warm_up, "monotonic", lambda: next(ticks) / 8)
    monkeypatch.setattr(device, "run_recording", lambda *given: ran.append(run(*given)))
    dispatch = timing.KeptDispatch(device, SimpleNamespace(time=len), [], [])
    for idle_seconds, expected in zip([0, 1, 1], loads, strict=True):
        ticks = count(next(ticks) + 8 * idle_seconds - 1)
        ran.clear()
        dispatch.time()
        assert len(ran) == expected
