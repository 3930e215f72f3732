"""`halbuild build --trace` and `--stats`."""

import json
import time
from itertools import pairwise

import msgspec

from halbuild.cache.store import Store
from halbuild.engine.events import Listener
from halbuild.engine.job import Places
from halbuild.engine.keys import Span
from halbuild.engine.worker import WorkItem, WorkRequest
from halbuild.host.start_up import starting_up
from halbuild.insight.timing import Recorder, critical_path, statistics
from halbuild.model.action import Action


def events(project, phase):
    trace = json.loads((project / "out/trace.json").read_text())["traceEvents"]
    return {e["name"]: e for e in trace if e["ph"] == phase and e["name"] != "build"}


def test_the_trace_has_each_task_on_its_worker_and_changes_no_output(library, monkeypatch):
    monkeypatch.setenv("HALBUILD_CACHE", "empty")
    built = library.build("-j", "2", "--trace", "out/trace.json", "--stats")
    spans = events(library, "X")
    assert spans.keys() == set(built.ran) and "critical path" in built.err
    chain = [spans[f"{stage}:m/a/old"] for stage in ("materialize", "configure", "translate")]
    rows = [[e for e in spans.values() if e["tid"] == row] for row in (1, 2)]
    assert sum(map(len, rows)) == len(spans)
    for sequence in (
        [*chain, spans["package:m"]],
        *(sorted(r, key=lambda e: e["ts"]) for r in rows),
    ):
        assert all(0 < a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(sequence))

    again = library.build("-o", "again", "--trace", "out/trace.json", "--stats")
    assert events(library, "i").keys() == set(again.cached)
    assert "cache hits: 22 of 23 tasks (96%)" in again.err
    assert library.files("again") == library.files()
    assert "no task ran" in library.run("build", "--trace", "out/trace.json", "--stats").out
    assert not events(library, "X")


def test_a_failed_build_writes_its_trace_and_statistics(library):
    library.write("c.comp", "broken")
    assert "critical path" in library.error("-k", "--trace", "out/trace.json", "--stats")
    assert events(library, "X")["materialize:m/c/old"]["args"] == {"ending": "failed"}


def test_the_critical_path_is_the_longest_in_time_not_in_tasks():
    recorder = Recorder(Listener())
    for task, seconds, *needs in [
        ("materialize:m/a/t", 1),
        ("configure:m/a/t", 1, "materialize:m/a/t"),
        ("translate:m/a/t", 5, "configure:m/a/t"),
        ("materialize:m/b/t", 4),
        ("configure:m/b/t", None, "materialize:m/b/t"),
        ("translate:m/b/t", 4, "configure:m/b/t"),
        ("link:m/all/t", 2, "translate:m/a/t", "translate:m/b/t", "translate:m/not_looked_at/t"),
    ]:
        action = Action(task, None, None, (), tuple(needs))
        if seconds:
            recorder.worked(action, Span("worker", 100, 100 + seconds))
        recorder.ended(action, "ran" if seconds else "cached", ())
    assert critical_path(recorder) == ["materialize:m/b/t", "translate:m/b/t", "link:m/all/t"]
    lines = list(statistics(recorder))
    assert "\ncritical path: 10.00 s" in lines
    assert [line.split()[:3] for line in lines[-2:]] == [
        ["8.00", "s", "m/b/t"],
        ["7.00", "s", "m/a/t"],
    ]


class Loader(msgspec.Struct, frozen=True):
    """A step that takes 1 s, and 50 s to start up."""

    def run(self, job):
        with starting_up():
            time.sleep(20)
            with starting_up():
                time.sleep(30)
        time.sleep(1)
        return ()


def test_a_result_keeps_its_time_without_the_workers_start_up(tmp_path, monkeypatch):
    slept = [100.0]
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "time", lambda: sum(slept))
    monkeypatch.setattr(time, "perf_counter", time.time)
    monkeypatch.setattr("halbuild.host.start_up._spent", 0.0)
    monkeypatch.setattr("halbuild.engine.worker._printed", str)
    item, folder = WorkItem(Loader(), "tools", False, True, ""), str(tmp_path)
    places = Places(folder, folder, folder, {})
    (reply,) = WorkRequest([item], [], "t", places, f"{folder}/locks", build=90.0).replies()
    assert reply.span[1:] == (150, 151)
    (record,) = Store(folder).records(item.key([]))
    assert (record.timing.build, record.timing.start, record.timing.seconds) == (90, 60, 1)


def test_a_cached_result_without_a_time_is_still_read(tmp_path):
    older = {"key": "k", "reads": {}, "products": [], "files": {}, "dumps": {}, "warnings": []}
    (store := Store(str(tmp_path))).put_entry("k", json.dumps([older]).encode())
    assert [record.timing for record in store.records("k")] == [None]
