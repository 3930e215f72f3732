"""Rendering one template through a job, so that every file it reads or misses is an input."""

import os
import posixpath
import re
import traceback
from collections.abc import Callable, Mapping, MutableMapping
from types import CodeType
from typing import Any

import jinja2

from halbuild.errors import CompileError, HalbuildError, Location, suggest
from halbuild.frontends.files import include_places, read_text
from halbuild.frontends.glslang_log import token_place
from halbuild.model.job import Job
from halbuild.model.source import Rendered
from halbuild.templates.sandbox import Sandbox, TemplateRefusal
from halbuild.templates.tracing import Traced, origins

_UNDEFINED = re.compile(r"'(\w+)' is undefined")
_MOST_COMPILED = 256

_compiled: dict[tuple[str, bytes], CodeType] = {}
"""Thousands of variants share a template, and compiling it takes longer than rendering it."""


def render(
    job: Job, path: str, include_dirs: tuple[str, ...], names: Mapping[str, object]
) -> Rendered:
    """The text, and where each part of it is from."""
    text = render_text(job, path, include_dirs, names, {})
    files: dict[str, int] = {}
    places = tuple(
        (line, column, files.setdefault(file or path, len(files)), file_line)
        for line, column, file, file_line in origins(text)
    )
    return Rendered(text.encode(errors="surrogateescape"), tuple(files), places)


def render_text(
    job: Job,
    path: str,
    include_dirs: tuple[str, ...],
    names: Mapping[str, object],
    filters: Mapping[str, Callable[..., object]],
) -> Traced:
    environment = _JobEnvironment(job, path, include_dirs)
    environment.globals |= names  # Unlike a context, these reach imported macros.
    environment.filters |= filters
    try:
        text = environment.get_template(path).render()
    except Exception as error:  # A template can divide by zero, or add a number to a string.
        is_missing = isinstance(error, jinja2.TemplateNotFound)  # That is an OSError too.
        if isinstance(error, HalbuildError | OSError) and not is_missing:
            raise
        raise environment.explained(error, names) from None
    assert isinstance(text, Traced)
    return text


class _JobLoader(jinja2.BaseLoader):
    def __init__(self, job: Job) -> None:
        self._job = job
        self.texts: dict[str, bytes] = {}

    def load(
        self,
        environment: jinja2.Environment,
        name: str,
        globals: MutableMapping[str, Any] | None = None,
    ) -> jinja2.Template:
        assert isinstance(environment, Sandbox)
        text = self.texts[name] = read_text(self._job, name)
        if (name, text) not in _compiled:
            if len(_compiled) >= _MOST_COMPILED:
                _compiled.clear()
            # Comments may be in any 8-bit encoding.
            tree = environment.instrumented(text.decode(errors="surrogateescape"), name)
            _compiled[name, text] = environment.compile(tree, name, name)
        return jinja2.Template.from_code(environment, _compiled[name, text], globals or {})


class _JobEnvironment(Sandbox):
    def __init__(self, job: Job, path: str, include_dirs: tuple[str, ...]) -> None:
        super().__init__()
        self.loader = self._files = _JobLoader(job)
        self._job, self._path, self._include_dirs = job, path, include_dirs

    def join_path(self, template: str, parent: str) -> str:
        """Like `#include "name"`, this looks beside the includer and then in the folders."""
        self.step()
        places = include_places(self._include_dirs, str(template), parent)
        allowed = [] if "\0" in template else list(filter(self._may_read, places))
        if not allowed:
            message = f"'{template}' is outside the folders that a template may read"
            raise TemplateRefusal(message, "add its folder to `include_dirs`")
        for path in allowed:
            if self._job.read(path) is not None:
                return path
        raise jinja2.TemplateNotFound(template)

    def select_template(self, names: Any, parent: Any = None, globals: Any = None) -> Any:
        """Jinja's own goes on to the next name only if the loader, not `join_path`, finds none."""
        for name in names:
            try:
                return self.get_template(name, parent, globals)
            except jinja2.TemplateNotFound:
                continue
        raise jinja2.TemplatesNotFound(names)

    def explained(self, error: Exception, names: Mapping[str, object]) -> CompileError:
        where, message, hint = self._place(error), str(error), getattr(error, "hint", "")
        if isinstance(error, jinja2.TemplateSyntaxError):
            where, message = Location(error.name or self._path, error.lineno), error.message or ""
        elif isinstance(error, jinja2.TemplateNotFound):
            message = f"there is no template '{' or '.join(map(str, error.templates))}'"
            hint = "it is looked for beside this file, and in `include_dirs`"
        elif isinstance(error, SyntaxError):  # Its line is one of the Python that Jinja wrote.
            where, message = Location(error.filename or self._path), error.msg
        elif isinstance(error, RecursionError):
            message = "macros or includes are nested too deeply"
        elif isinstance(error, jinja2.UndefinedError) and (found := _UNDEFINED.match(message)):
            where = token_place(where.path, where.line, found[1], self._files.texts[where.path])
            message, _, hint = message.partition("; ")
            hint = hint or suggest(found[1], names, otherwise="")
        return CompileError(message or type(error).__name__, where, hint=hint)

    def _place(self, error: Exception) -> Location:
        """Jinja gives the frames of a template the template's own name and lines."""
        frames = traceback.walk_tb(error.__traceback__)
        places = [Location(frame.f_code.co_filename, line) for frame, line in frames]
        return next((p for p in places[::-1] if p.path in self._files.texts), Location(self._path))

    def _may_read(self, path: str) -> bool:
        def absolute(path: str) -> str:
            return os.path.join(os.path.abspath(os.path.join(self._job.root, path)), "")

        folders = "", posixpath.dirname(self._path), *self._include_dirs
        return absolute(path).startswith(tuple(map(absolute, folders)))
