"""Where one build's time went: `--trace` and `--stats`."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from halbuild.engine.events import Listener, TaskStatus
from halbuild.engine.keys import Span
from halbuild.errors import Diagnostic, counted
from halbuild.model.action import Action
from halbuild.model.stage import VARIANT_STAGES, TaskId

_SLOWEST = 10
_START = ""
"""This node precedes all tasks, so that a task's time can be the weight of the edges into it."""


class Recorder(Listener):
    """Records each event, and passes it on to another listener."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.began = time.time()
        self.actions: dict[str, Action] = {}
        self.statuses: dict[str, tuple[TaskStatus, float]] = {}
        self.spans: dict[str, Span] = {}

    def note(self, text: str) -> None:
        self._listener.note(text)

    def scheduled(self, actions: Sequence[Action]) -> None:
        self._listener.scheduled(actions)

    def worked(self, action: Action, span: Span) -> None:
        self.spans[action.id] = span
        self._listener.worked(action, span)

    def ended(self, action: Action, ending: TaskStatus, diagnostics: Sequence[Diagnostic]) -> None:
        self.actions[action.id] = action
        if ending != "fresh":
            self.statuses[action.id] = ending, time.time()
        self._listener.ended(action, ending, diagnostics)

    def seconds(self, task: str) -> float:
        return self.spans[task].seconds if task in self.spans else 0.0


def critical_path(recorder: Recorder) -> list[str]:
    """The chain of tasks that took longest. No number of workers would shorten it."""
    import networkx

    dag: networkx.DiGraph[str] = networkx.DiGraph()
    for task, action in recorder.actions.items():
        for need in (_START, *action.needs):
            dag.add_edge(need, task, weight=recorder.seconds(task))
    return [task for task in networkx.dag_longest_path(dag) if task in recorder.spans]


def write_trace(recorder: Recorder, path: str) -> None:
    """Each worker has a row. A task that no worker finished is a mark on halbuild's own row."""

    def microseconds(moment: float) -> int:
        return round((moment - recorder.began) * 1e6)

    rows = {"halbuild": 0}
    whole = {"name": "build", "cat": "build", "ph": "X", "ts": 0, "dur": microseconds(time.time())}
    events: list[dict[str, object]] = [whole | {"pid": 1, "tid": 0}]
    for task, (status, moment) in recorder.statuses.items():
        event = {"name": task, "cat": _stage(task), "pid": 1, "args": {"ending": status}}
        if span := recorder.spans.get(task):
            row = rows.setdefault(f"worker {span.worker}", len(rows))
            start, end = microseconds(span.start), microseconds(span.end)
            events.append({**event, "ph": "X", "tid": row, "ts": start, "dur": end - start})
        else:
            events.append({**event, "ph": "i", "s": "t", "tid": 0, "ts": microseconds(moment)})
    for name, row in rows.items():
        label = {"name": "thread_name", "ph": "M", "ts": 0, "args": {"name": name}}
        events.append({**label, "pid": 1, "tid": row})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}))


def statistics(recorder: Recorder) -> Iterator[str]:
    if not recorder.statuses:
        yield "no task ran, and none came from the cache"
        return
    wall, work = time.time() - recorder.began, sum(map(recorder.seconds, recorder.spans))
    workers = counted(len({span.worker for span in recorder.spans.values()}), "worker")
    yield f"{_duration(wall)} in all; {_duration(work)} of work in {workers}"
    yield from _by_stage(recorder)
    if recorder.spans:
        path = critical_path(recorder)
        yield f"\ncritical path: {_duration(sum(map(recorder.seconds, path)))}"
        yield from (f"  {_duration(recorder.seconds(task)):>9}  {task}" for task in path)
        yield from _slowest_kernels(recorder)


def _slowest_kernels(recorder: Recorder) -> Iterator[str]:
    kernels: dict[str, list[str]] = defaultdict(list)
    for task in recorder.spans:
        if (id := TaskId.parse(task)).stage in VARIANT_STAGES:
            kernels[id.subject].append(task)
    totals = {name: sum(map(recorder.seconds, tasks)) for name, tasks in kernels.items()}
    if totals:
        yield "\nslowest kernels:"
    for name in sorted(totals, key=totals.__getitem__, reverse=True)[:_SLOWEST]:
        parts = (f"{_stage(task)} {_duration(recorder.seconds(task))}" for task in kernels[name])
        yield f"  {_duration(totals[name]):>9}  {name}  ({', '.join(parts)})"


def _by_stage(recorder: Recorder) -> Iterator[str]:
    tallies: dict[str, Counter[TaskStatus]] = defaultdict(Counter)
    seconds: dict[str, float] = defaultdict(float)
    for task, (status, _) in recorder.statuses.items():
        tallies[_stage(task)][status] += 1
        seconds[_stage(task)] += recorder.seconds(task)
    total = sum(tallies.values(), Counter())
    hits, asked = total["cached"], total["cached"] + total["ran"] + total["failed"]
    yield f"\ncache hits: {hits:,} of {counted(asked, 'task')} ({hits / max(asked, 1):.0%})"
    yield f"  {'stage':<12}{'ran':>8}{'cached':>8}{'failed':>8}{'work':>11}"
    for stage, tally in tallies.items():
        counts = f"{tally['ran']:>8,}{tally['cached']:>8,}{tally['failed']:>8,}"
        yield f"  {stage:<12}{counts}{_duration(seconds[stage]):>11}"


def _stage(task: str) -> str:
    return TaskId.parse(task).stage


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"
