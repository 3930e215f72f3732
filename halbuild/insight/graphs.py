"""The graph of tasks: narrowed, collapsed, and written for Graphviz, Mermaid or a program."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import networkx

from halbuild.errors import UsageError, counted, display_path, suggest
from halbuild.insight.survey import Survey
from halbuild.model.library import Library
from halbuild.model.stage import VARIANT_STAGES, TaskId
from halbuild.spec.names import selects

_FILLS = {"fresh": "#eef1f5", "cached": "#d6e8fb", "stale": "#fde3b8"}


@dataclass(frozen=True)
class Box:
    """A node in the drawing. It stands for one task, or for several that were collapsed."""

    stage: str
    subject: str
    tasks: int = 1
    stale: int = 0
    cached: int = 0

    @property
    def state(self) -> str:
        return "stale" if self.stale else "cached" if self.cached else "fresh"

    def lines(self) -> list[str]:
        if self.tasks == 1:
            return [self.stage, self.subject]
        stale = f", {self.stale:,} stale" if self.stale else ""
        return [self.stage, self.subject, counted(self.tasks, "task") + stale]


def task_graph(survey: Survey) -> networkx.DiGraph[str]:
    """The build's graph without its planning tasks, and with the parts of each id."""
    graph = survey.executor.graph
    dag = graph.dag.copy()
    dag.remove_nodes_from(graph.planning_tasks)
    for task, attributes in dag.nodes(data=True):
        stage, module, name, target, _ = TaskId.parse(task)
        executable = name if target else None
        attributes.update(stage=stage, module=module, executable=executable, target=target or None)
    return dag


class GraphView:
    def __init__(self, survey: Survey) -> None:
        self.dag = task_graph(survey)
        self._ids = {task: TaskId.parse(task) for task in self.dag}
        ran, cached = set(survey.result.ran), set(survey.result.cached)
        self.nodes = {
            task: Box(id.stage, task.partition(":")[2], 1, int(task in ran), int(task in cached))
            for task, id in self._ids.items()
        }

    def through(self, patterns: Sequence[str]) -> None:
        """Keep these tasks, all that they need, and all that need them."""
        chosen = [task for task in self.dag if selects(patterns, task)]
        if not chosen:
            hint = suggest(patterns[0], self.dag, otherwise="ids are STAGE:MODULE/NAME/TARGET")
            raise UsageError(f"no task matches --through '{patterns[0]}'", hint=hint)
        directions = self.dag, self.dag.reverse(copy=False)
        layers = (layer for dag in directions for layer in networkx.bfs_layers(dag, chosen))
        self._keep({task for layer in layers for task in layer})

    def stages(self, stages: Collection[str]) -> None:
        present = dict.fromkeys(id.stage for id in self._ids.values())
        for stage in stages:
            if stage not in present:
                raise UsageError(f"no task is of a stage '{stage}'", hint=suggest(stage, present))
        self._keep({task for task in self.dag if self._ids[task].stage in stages}, bridge=True)

    def without_dumps(self) -> None:
        self._keep({task for task in self.dag if self._ids[task].stage != "dump"})

    def stale(self) -> None:
        self._keep({id for id, node in self.nodes.items() if node.state != "fresh"})

    def collapse(self, sources: Mapping[str, str]) -> None:
        """Make one node for each stage and target, and one for each file in `sources`."""
        groups = defaultdict(list)
        for task in self.dag:
            id = self._ids[task]
            if id.stage in VARIANT_STAGES and id.subject in sources:
                groups["source", sources[id.subject]].append(task)
            else:
                subject = f"{id.module}/*/{id.target}" if id.target else id.module
                groups[id.stage, subject].append(task)
        ids = {task: ":".join(group) for group, tasks in groups.items() for task in tasks}
        self.dag = networkx.relabel_nodes(self.dag, ids)
        self.dag.remove_edges_from(list(networkx.selfloop_edges(self.dag)))
        self.nodes = {
            ":".join(group): Box(
                *group,
                len(tasks),
                sum(self.nodes[task].stale for task in tasks),
                sum(self.nodes[task].cached for task in tasks),
            )
            for group, tasks in groups.items()
        }

    def _keep(self, tasks: Collection[str], *, bridge: bool = False) -> None:
        """With `bridge`, a removed task's predecessors are joined to its successors."""
        for task in [task for task in self.dag if task not in tasks]:
            if bridge:
                ends = list(self.dag.predecessors(task)), list(self.dag.successors(task))
                self.dag.add_edges_from(product(*ends))
            self.dag.remove_node(task)
            del self.nodes[task]


def sources_of(libraries: Sequence[Library]) -> dict[str, str]:
    """Each variant's source, by the subject of its tasks."""
    sources = {}
    for library in libraries:
        for variant in library.variants:
            task = TaskId("materialize", library.module, variant.executable, variant.target.name)
            path = os.path.join(library.root, variant.source.path)
            sources[task.subject] = display_path(path)
    return sources


def _dot(view: GraphView) -> Iterator[str]:
    def quoted(*lines: str) -> str:
        escaped = (line.replace("\\", "\\\\").replace('"', '\\"') for line in lines)
        return '"' + "\\n".join(escaped) + '"'

    yield "digraph halbuild {"
    yield "  rankdir=LR;"
    yield '  node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=10];'
    for id, node in view.nodes.items():
        label = quoted(*node.lines()).replace("&", "&amp;")
        yield f'  {quoted(id)} [label={label}, fillcolor="{_FILLS[node.state]}"];'
    yield from (f"  {quoted(need)} -> {quoted(task)};" for need, task in view.dag.edges)
    yield "}"


def _mermaid(view: GraphView) -> Iterator[str]:
    def plain(line: str) -> str:
        """Mermaid reads both HTML and Markdown in a label."""
        return "".join(c if c.isalnum() or c in " /.,-" else f"#{ord(c)};" for c in line)

    names = {id: f"n{index}" for index, id in enumerate(view.nodes)}
    yield "flowchart LR"
    for id, node in view.nodes.items():
        yield f'  {names[id]}["{"<br>".join(map(plain, node.lines()))}"]:::{node.state}'
    yield from (f"  {names[need]} --> {names[task]}" for need, task in view.dag.edges)
    yield from (f"  classDef {state} fill:{fill},color:#000" for state, fill in _FILLS.items())


def _json(view: GraphView) -> Iterator[str]:
    nodes = [
        {"id": id, "stage": node.stage, "state": node.state, "tasks": node.tasks}
        for id, node in view.nodes.items()
    ]
    edges = [{"source": need, "target": task} for need, task in view.dag.edges]
    yield json.dumps({"directed": True, "multigraph": False, "nodes": nodes, "edges": edges})


FORMATS: dict[str, Callable[[GraphView], Iterator[str]]] = {
    "dot": _dot,
    "mermaid": _mermaid,
    "json": _json,
}
