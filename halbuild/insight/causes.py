"""Why each stale task is stale.

The explanation cannot disagree with a build. The stale tasks come from a dry run, the reasons come
from the executor, and a changed key is explained from the bytes that were hashed.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from halbuild.engine.keys import KeyInputs, StaleReason, encode
from halbuild.errors import display_path, some
from halbuild.insight.survey import Survey
from halbuild.model.action import Action, Digest, Record, digest_of
from halbuild.model.stage import VARIANT_STAGES, TaskId
from halbuild.model.tool import Tool
from halbuild.model.views import path_of

Kind = Literal["file", "define", "option", "tool", "output", "plan", "new"]


@dataclass(frozen=True)
class Cause:
    kind: Kind
    name: str
    change: str

    def __str__(self) -> str:
        noun = self.kind if self.kind in ("define", "option", "tool", "output") else ""
        return " ".join(filter(None, [noun, self.name, self.change]))


@dataclass(frozen=True)
class Effect:
    direct: list[str] = field(default_factory=list)
    following: list[str] = field(default_factory=list)
    """These tasks run only if a task that they need gives different products."""


_NEW = Cause("new", "", "not built in this folder yet")
_NEW_DUMP = Cause("option", "dump_intermediates", "asks for dumps that are not written yet")
_UNFINISHED = Cause("plan", "", "an earlier build changed their inputs, and stopped short of them")
_SUBSTITUTED = Cause("option", "--substitute", "was given to one build and not to the other")
_UNKNOWN = Cause("plan", "", "their keys changed, and the folder has lost how")

# These fields of steps hold a part of the plan, and not an option.
_PLANNED = {
    "alone": "the exports of an executable",
    "members": "the members of a bucket",
    "outlines": "the executables of a package",
    "serializations": "the executables of a package",
    "functions": "the functions",
    "checked": "the functions",
    "transients": "the functions",
    "signature": "the functions",
    "ordinals": "the executables of a package",
    "cells": "the executables of a package",
    "steps": "what a probe compiles",
    "used": "the constants",
    "excerpt": "what a tested kernel is, or requires",
    "keyed_inputs": "what a tested kernel is, or requires",
    "function": "the functions",
    "cases": "the cases of a test",
    "surroundings": "the machine's boot, or the variables that its drivers read",
}
# A spec has other names for these fields.
_SPEC_KEYS = {
    "path": "source",
    "portable": "source",
    "generator": "generate",
    "declared": "exports, layout or workgroup_size",
    "embedding": "embed",
    "limit": "max_pool_bytes",
}
_PAIRS = ("defines", "specialize", "specialize_defaults", "settings", "axes", "vars")
_LONGEST_VALUE = 60


def explain(survey: Survey) -> dict[Cause, Effect]:
    """The causes with the most tasks come first. A task may be listed under several causes."""
    stale = {*survey.result.ran, *survey.result.cached}
    graph = survey.executor.graph
    actions = graph.actions([task for task in graph.nodes if task in stale])
    finder = _CauseFinder(survey)
    own = {action.id: dict.fromkeys(finder.causes(action)) for action in actions}
    effects: dict[Cause, Effect] = defaultdict(Effect)
    reaching: dict[str, dict[Cause, None]] = {}
    for action in actions:
        inherited = {cause: None for need in action.needs for cause in reaching.get(need, ())}
        direct = _in_users_terms(action, own, bool(inherited))
        if not (direct or inherited):
            direct = {_UNFINISHED: None}
        reaching[action.id] = inherited | direct
        for cause in reaching[action.id]:
            effect = effects[cause]
            (effect.direct if cause in direct else effect.following).append(action.id)
    return dict(sorted(effects.items(), key=lambda e: -len(e[1].direct) - len(e[1].following)))


def _in_users_terms(
    action: Action, own: Mapping[str, dict[Cause, None]], follows: bool
) -> dict[Cause, None]:
    """Leave out what the planner derived from another cause."""
    causes, task = own[action.id], TaskId.parse(action.id)
    if follows and task.stage not in VARIANT_STAGES:
        return {cause: None for cause in causes if cause.kind not in ("plan", "new", "option")}
    derived = [cause for cause in causes if cause.name.startswith("dialect.")]
    configured = own.get(str(task._replace(stage="configure")), ()) if derived else ()
    if options := [cause for cause in configured if cause.kind == "option"]:
        return dict.fromkeys([*(cause for cause in causes if cause not in derived), *options])
    return causes


class _CauseFinder:
    def __init__(self, survey: Survey) -> None:
        self._executor, self._folder = survey.executor, survey.folder
        self._runs = self._executor.state.runs()
        self._tool_changes: dict[tuple[Digest, Digest], list[Cause]] = {}

    def causes(self, action: Action) -> Iterator[Cause]:
        """The task's own causes. Changes in the products of earlier tasks are not among them."""
        executor, record = self._executor, self._executor.last.get(action.id)
        key_inputs = encode(executor.key_inputs(action))
        for reason in executor.stale_reasons(action, digest_of(key_inputs)):
            if not record:
                yield _NEW_DUMP if action.dump_prefix else _NEW
            elif reason.kind == "key":
                yield from self._changed_key(action, record, key_inputs)
            else:
                yield self._changed_file(action, record, reason)

    def _changed_file(self, action: Action, record: Record, reason: StaleReason) -> Cause:
        read = reason.kind == "read"
        folder = os.path.dirname(action.owner.spec) if read else self._folder.path
        path = os.path.join(folder, path_of(reason.name))
        if self._executor.files.digest(os.path.join(folder, reason.name)) is None:
            change = "is missing"
        elif read and record.reads[reason.name] is None:
            change = "has appeared where an include is looked for"
        else:
            change = "changed"
        return Cause("file" if read else "output", display_path(path), change)

    def _changed_key(self, action: Action, record: Record, key_inputs: bytes) -> Iterator[Cause]:
        run = self._runs.get(action.id)
        if not run or digest_of(run.key_inputs) != record.key:
            yield _UNKNOWN
            return
        old, new = KeyInputs.decode(run.key_inputs), KeyInputs.decode(key_inputs)
        if old.kind != new.kind:
            yield _SUBSTITUTED if "Substitute" in (old.kind, new.kind) else _UNKNOWN
            return
        yield from _differences((), old.step, new.step)
        if old.tools != new.tools:
            both = old.tools, new.tools
            if both not in self._tool_changes:
                self._tool_changes[both] = self._changed_tools(old.tools, action.tools)
            yield from self._tool_changes[both]

    def _changed_tools(self, before: Digest, tools: tuple[Tool, ...]) -> list[Cause]:
        if not (description := self._executor.state.get("tools", before)):
            return [_UNKNOWN]
        old = {name: (version, digests) for name, version, digests in json.loads(description)}
        causes = []
        for tool in tools:
            if tool.name not in old:
                continue  # A new source or backend needs this tool, and is itself the cause.
            identity, (version, digests) = tool.identity(), old[tool.name]
            now = {path_of(name): self._executor.files.digest(name) for name in identity.files}
            if version != identity.version:
                causes.append(Cause("tool", tool.name, _change(version, identity.version)))
            elif digests != list(filter(None, now.values())):
                files = [display_path(path) for path, d in now.items() if d and d not in digests]
                causes.append(Cause("tool", tool.name, f"changed: {some(files) or 'fewer files'}"))
        return causes


def _differences(path: tuple[str, ...], old: Any, new: Any) -> Iterator[Cause]:
    """Compare two steps, or their fields at `path`, as they were decoded from JSON."""
    name = path[-1] if path else ""
    if old == new:
        return
    if name == "replay":  # A dump repeats steps whose own tasks name what has changed.
        return
    if name in _PLANNED:
        yield Cause("plan", _PLANNED[name], "changed")
    elif name in _PAIRS:
        before, after = dict(old or ()), dict(new or ())  # An older step may lack the field.
        for key in sorted(before.keys() | after.keys()):
            if before.get(key) == after.get(key):
                continue
            change = _change(before.get(key), after.get(key))
            if name == "defines":
                yield Cause("define", key, change)
            else:
                yield Cause("option", key if name == "settings" else f"{name}.{key}", change)
    elif isinstance(old, dict) and isinstance(new, dict) and name != "generator":
        for key in old | new:
            yield from _differences((*path, key), old.get(key), new.get(key))
    else:
        name = f"dialect.{name}" if "dialect" in path else _SPEC_KEYS.get(name, name)
        yield Cause("option", name, _change(old, new))


def _change(old: object, new: object) -> str:
    before, after = (json.dumps(value, ensure_ascii=False) for value in (old, new))
    if max(len(before), len(after)) > _LONGEST_VALUE:
        return "changed"
    if old is None:
        return f"was set to {after}"
    return f"was {before}, and is unset" if new is None else f"changed from {before} to {after}"
