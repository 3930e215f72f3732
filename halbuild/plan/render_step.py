"""The step that renders a variant's source, if that is a template."""

from collections.abc import Sequence

from msgspec import Struct, msgpack

from halbuild.model.action import Digest, Workspace
from halbuild.model.library import Pairs


class RenderSource(Struct, frozen=True):
    """Its product has a `Rendered` for each path. It is a task of its own so that a variant is
    compiled again only if its text changes, whatever else its template could have seen."""

    paths: tuple[str, ...]
    include_dirs: tuple[str, ...]
    names: Pairs
    """The executable, the target and the backend."""
    axes: Pairs
    vars: Pairs
    settings: Pairs
    """The options."""
    defines: Pairs

    def run(self, job: Workspace) -> Sequence[Digest]:
        from halbuild.templates import render, values_of

        groups = {"axes": self.axes, "vars": self.vars, "options": self.settings}
        seen: dict[str, object] = dict(self.names)
        seen |= {key: values_of(pairs) for key, pairs in groups.items()}
        seen["defines"] = values_of(self.defines)
        seen |= values_of(self.settings + self.axes + self.vars)
        rendered = {path: render(job, path, self.include_dirs, seen) for path in self.paths}
        return (job.store(msgpack.encode(rendered)),)
