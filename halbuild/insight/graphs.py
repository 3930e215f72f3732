"""The graph of tasks: narrowed, collapsed, and written for Graphviz, Mermaid or a program."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import networkx

from halbuild.errors import UsageError, display_path, suggest
from halbuild.insight.survey import Survey
from halbuild.model.library import Library
from halbuild.plan.names import task_id
from halbuild.plan.reuse import in_first_wave
from halbuild.spec.names import selects
from halbuild.words import counted, stage_of, subject_of

_FILLS = {"fresh": "#eef1f5", "cached": "#d6e8fb", "stale": "#fde3b8"}


@dataclass(frozen=True)
class Node:
    """A task, or several."""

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


class View:
    def __init__(self, survey: Survey) -> None:
        self._graph = survey.executor.graph
        self._dag = self._graph.dag.copy()
        ran, cached = set(survey.result.ran), set(survey.result.cached)
        self.nodes = {
            task: Node(stage_of(task), subject_of(task), 1, int(task in ran), int(task in cached))
            for task in self._dag
        }

    def through(self, patterns: Sequence[str]) -> None:
        """Keep these tasks, all that they need, and all that need them."""
        chosen = [task for task in self._dag if selects(patterns, task)]
        if not chosen:
            hint = suggest(patterns[0], self._dag, otherwise="ids are STAGE:MODULE/NAME/TARGET")
            raise UsageError(f"no task matches --through '{patterns[0]}'", hint=hint)
        directions = self._dag, self._dag.reverse(copy=False)
        layers = (layer for dag in directions for layer in networkx.bfs_layers(dag, chosen))
        self._keep({task for layer in layers for task in layer})

    def stages(self, stages: Collection[str]) -> None:
        present = dict.fromkeys(stage_of(action.id) for action in self._graph)
        for stage in stages:
            if stage not in present:
                raise UsageError(f"no task is of a stage '{stage}'", hint=suggest(stage, present))
        self._keep({task for task in self._dag if stage_of(task) in stages}, bridge=True)

    def stale(self) -> None:
        self._keep({id for id, node in self.nodes.items() if node.state != "fresh"})

    def collapse(self, sources: Mapping[str, str]) -> None:
        """A node for each stage and target. The variants among `sources` go by source instead."""
        groups = defaultdict(list)
        for task in self._dag:
            action = self._graph[task]
            if in_first_wave(action) and subject_of(task) in sources:
                groups["source", sources[subject_of(task)]].append(task)
            else:
                module = action.owner.module
                subject = f"{module}/*/{action.target}" if action.target else module
                groups[stage_of(task), subject].append(task)
        ids = {task: ":".join(group) for group, tasks in groups.items() for task in tasks}
        self._dag = networkx.relabel_nodes(self._dag, ids)
        self._dag.remove_edges_from(list(networkx.selfloop_edges(self._dag)))
        self.nodes = {
            ":".join(group): Node(
                *group,
                len(tasks),
                sum(self.nodes[task].stale for task in tasks),
                sum(self.nodes[task].cached for task in tasks),
            )
            for group, tasks in groups.items()
        }

    def edges(self) -> list[tuple[str, str]]:
        return list(self._dag.edges)

    def _keep(self, tasks: Collection[str], *, bridge: bool = False) -> None:
        """With `bridge`, edges pass over the tasks that go."""
        for task in [task for task in self._dag if task not in tasks]:
            if bridge:
                ends = list(self._dag.predecessors(task)), list(self._dag.successors(task))
                self._dag.add_edges_from(product(*ends))
            self._dag.remove_node(task)
            del self.nodes[task]


def sources_of(libraries: Sequence[Library]) -> dict[str, str]:
    """Each variant's source, by the subject of its tasks."""
    sources = {}
    for library in libraries:
        for variant in library.variants:
            task = task_id("materialize", library, variant.executable, variant.target)
            path = os.path.join(library.root, variant.source.path)
            sources[subject_of(task)] = display_path(path)
    return sources


def _dot(view: View) -> Iterator[str]:
    def quoted(*lines: str) -> str:
        escaped = (line.replace("\\", "\\\\").replace('"', '\\"') for line in lines)
        return '"' + "\\n".join(escaped) + '"'

    yield "digraph halbuild {"
    yield "  rankdir=LR;"
    yield '  node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=10];'
    for id, node in view.nodes.items():
        label = quoted(*node.lines()).replace("&", "&amp;")
        yield f'  {quoted(id)} [label={label}, fillcolor="{_FILLS[node.state]}"];'
    yield from (f"  {quoted(need)} -> {quoted(task)};" for need, task in view.edges())
    yield "}"


def _mermaid(view: View) -> Iterator[str]:
    def plain(line: str) -> str:
        """Mermaid reads both HTML and Markdown in a label."""
        return "".join(c if c.isalnum() or c in " /.,-" else f"#{ord(c)};" for c in line)

    names = {id: f"n{index}" for index, id in enumerate(view.nodes)}
    yield "flowchart LR"
    for id, node in view.nodes.items():
        yield f'  {names[id]}["{"<br>".join(map(plain, node.lines()))}"]:::{node.state}'
    yield from (f"  {names[need]} --> {names[task]}" for need, task in view.edges())
    yield from (f"  classDef {state} fill:{fill},color:#000" for state, fill in _FILLS.items())


def _json(view: View) -> Iterator[str]:
    nodes = [
        {"id": id, "stage": node.stage, "state": node.state, "tasks": node.tasks}
        for id, node in view.nodes.items()
    ]
    edges = [{"source": need, "target": task} for need, task in view.edges()]
    yield json.dumps({"directed": True, "multigraph": False, "nodes": nodes, "edges": edges})


FORMATS: dict[str, Callable[[View], Iterator[str]]] = {
    "dot": _dot,
    "mermaid": _mermaid,
    "json": _json,
}
