"""One variant's intermediates, as text."""

import glob
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from halbuild.backends.base import find_backend
from halbuild.engine.events import Listener
from halbuild.errors import Location, UsageError, suggest
from halbuild.insight.sources import VariantSources
from halbuild.insight.survey import Survey, scratch_build
from halbuild.model.library import Library, VariantSpec
from halbuild.model.stage import STAGES, VARIANT_STAGES, Stage, TaskId
from halbuild.options import Request, RunOptions
from halbuild.plan.names import task_id
from halbuild.spec.names import selects

_FRONT_END_OUTPUTS = ("spvasm", "ll")


@dataclass(frozen=True)
class VariantStage:
    """A stage of a variant."""

    library: Library
    variant: VariantSpec
    stage: Stage

    @property
    def task(self) -> str:
        """The id, for a stage up to `translate`. A later stage's task is named for a bucket."""
        return task_id(self.stage, self.library, self.variant.executable, self.variant.target)


@dataclass(frozen=True)
class Listings:
    title: str
    texts: dict[str, str]
    """The text of each dump, by its extension. The stage's main output comes first."""
    sources: VariantSources | None = None


def locate(
    libraries: Sequence[Library], name: str, target: str | None, stage: Stage
) -> VariantStage:
    """`name` may begin with its module. `target` may be a pattern or a backend, if one fits."""
    every = [VariantStage(library, v, stage) for library in libraries for v in library.variants]
    named = [
        place
        for place in every
        if name in (place.variant.executable, f"{place.library.module}/{place.variant.executable}")
    ]
    if not named:
        hint = suggest(name, dict.fromkeys(place.variant.executable for place in every))
        raise UsageError(f"there is no executable '{name}'", hint=hint)
    if len(modules := dict.fromkeys(place.library.module for place in named)) > 1:
        hint = f"write {' or '.join(f'{module}/{name}' for module in modules)}"
        raise UsageError(f"several modules have an executable '{name}'", hint=hint)
    by_target = {place.variant.target.name: place for place in named}
    if target in by_target:
        return by_target[target]
    fitting = [
        own
        for own, place in by_target.items()
        if target is None or selects([target], own, place.variant.target.backend)
    ]
    if not fitting:
        hint = suggest(target or "", by_target)
        raise UsageError(f"'{name}' is not built for a target '{target}'", hint=hint)
    if len(fitting) > 1:
        hint = f"choose with --target: {', '.join(fitting)}"
        raise UsageError(f"'{name}' is built for several targets", hint=hint)
    return by_target[fitting[0]]


def build_listings(
    places: Sequence[VariantStage], request: Request, options: RunOptions, listener: Listener
) -> list[Listings]:
    """All places are of one executable. After `translate`, the whole module must be built."""
    last = max((place.stage for place in places), key=STAGES.index)
    library = places[0].library  # Other specs may have had options that this one lacks.
    request = request._replace(
        specs=(library.spec,), compile_to=last, dump_intermediates=True, set=library.options
    )
    if last in VARIANT_STAGES:
        request = request._replace(
            only=(_pattern(places[0].variant.executable),),
            targets=tuple(_pattern(place.variant.target.name) for place in places),
        )
    with scratch_build(request, options, listener) as survey:
        return [_listings(survey, place) for place in places]


def ranked(kinds: Collection[str], place: VariantStage) -> list[str]:
    """A stage's dumps, with the one that is its output first."""
    declared = find_backend(place.variant.target.backend).dumps.get(place.stage, ())
    others = sorted(kinds, key=lambda kind: ("." in kind, kind))
    order = [*(listing.extension for listing in declared), *_FRONT_END_OUTPUTS, *others]
    return sorted(kinds, key=order.index)


def choose(listings: Sequence[Listings], wanted: str | None) -> str:
    """The extension of a dump that all of the listings have."""
    shared = [kind for kind in listings[0].texts if all(kind in e.texts for e in listings)]
    for kind in shared:
        if wanted is None or wanted.removeprefix(".") in (kind, kind.partition(".")[0]):
            return kind
    hint = "; ".join(f"{e.title} has {', '.join(e.texts) or 'none'}" for e in listings)
    unnamed = "that they share" if len(listings) > 1 else "at this stage"
    what = f"'{wanted}'" if wanted else unnamed
    raise UsageError(f"there is no intermediate {what}", hint=hint)


def _listings(survey: Survey, place: VariantStage) -> Listings:
    names = place.library.module, place.variant.executable, place.variant.target.name
    for each in survey.result.skipped:
        if each[:3] == names and place.stage != "materialize":
            raise UsageError(
                f"'{each.executable}' is skipped for the target '{each.target}': {each.reason}",
                Location(each.file, each.line or 0) if each.file else None,
                hint="`--stage materialize` shows what the backend was given",
            )
    dumps = survey.dumps(task := _task(survey, place))
    if survey.failure and not dumps:
        raise survey.failure
    texts = {kind: Path(dumps[kind][0]).read_bytes().decode() for kind in ranked(dumps, place)}
    return Listings(task, texts, VariantSources(survey, place.library, place.variant))


def _task(survey: Survey, place: VariantStage) -> str:
    if place.stage in VARIANT_STAGES:
        return place.task
    translated = VariantStage(place.library, place.variant, "translate").task
    for task in survey.executor.graph.descendants([translated]):
        if TaskId.parse(task).stage == place.stage:
            return task
    if survey.failure:
        raise survey.failure
    raise UsageError(f"'{place.variant.executable}' passes through no {place.stage} task")


def _pattern(name: str) -> str:
    """A pattern that selects this name. A leading `!` would exclude the name instead."""
    return f"?{glob.escape(name[1:])}" if name.startswith("!") else glob.escape(name)
