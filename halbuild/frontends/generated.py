"""Sources that a command or a Python function makes."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal

from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends.command import Command, environment_of
from halbuild.frontends.files import read_bytes, read_text
from halbuild.model.action import Workspace
from halbuild.model.job import Job
from halbuild.model.source import LANGUAGE_BY_SUFFIX, Call, Generator, Source, stored_path
from halbuild.user_code.function import UserFunction

_TEXT = ("glsl", "hlsl", "slang", "spvasm", "c", "ll")


def generate(job: Workspace, source: Source) -> tuple[Job, Source]:
    """Run the generator. The job that is returned can read the source that is."""
    generator = source.generator
    assert generator
    suffixes = (s for s, language in LANGUAGE_BY_SUFFIX.items() if language == source.language)
    suffix = next(suffixes, f".{source.language}")
    function = _Function(job, generator, generator.call, suffix) if generator.call else None
    made = function.output(source.path) if function else Command(job, generator, suffix).output()
    if source.language in _TEXT:
        job.dump(f"generated{suffix}", lambda: made.decode(errors="replace"))
    path = stored_path(source.path, job.store(made), suffix)
    return _WithSource(job, path, made, function), replace(source, path=path)


class SourceText(str):
    """What a function is given."""

    path: str
    """The file that it is from. Code that is compiled under this name has its errors there."""


class _Function:
    def __init__(self, job: Workspace, generator: Generator, call: Call, suffix: str) -> None:
        self._job, self._call, self._suffix = job, call, suffix
        self._function = UserFunction(job, call.name, environment_of(generator), "generate")
        self._included: dict[str, bytes] = {}
        for path in generator.inputs:
            read_bytes(job, path)

    def output(self, path: str) -> bytes:
        """A byte that is not UTF-8, as in an old comment, passes through unchanged."""
        text = SourceText(read_text(self._job, path).decode(errors="surrogateescape"))
        text.path = path
        # Each call has new lists and mappings, since the function may change them.
        parameters = {name: ast.literal_eval(_parsed(v)) for name, v in self._call.parameters}
        made = self._function.call([text], parameters)
        if isinstance(made, str):
            made = made.encode(errors="surrogateescape")
        if not isinstance(made, bytes):
            found = "None" if made is None else f"a value of type {type(made).__name__}"
            message = f"{self._call.name} returned {found}"
            raise CompileError(message, hint="return the code, as str or bytes", about="generate")
        return made

    def expands(self, path: str) -> bool:
        return any(map(PurePosixPath(path).match, filter(None, self._call.includes)))

    def included(self, path: str) -> bytes:
        """The compiler is told the text's own name, so that its messages have the right lines."""
        if path not in self._included:
            made = self.output(path)
            if made != read_text(self._job, path) and '"' not in path:
                name = stored_path(path, self._job.store(made), self._suffix)
                made = f'#line 1 "{name}"\n'.encode() + made
            self._included[path] = made
        return self._included[path]


@lru_cache(maxsize=1024)
def _parsed(literal: str) -> ast.Expression:
    return ast.parse(literal, mode="eval")


class _WithSource:
    """A job for which one more file exists, and the includes that a function expands differ."""

    def __init__(self, job: Job, path: str, data: bytes, function: _Function | None) -> None:
        self.target, self.root, self.dumping = job.target, job.root, job.dumping
        self._job, self._path, self._data, self._function = job, path, data, function

    def read(self, path: str, view: Literal["", "code"] = "") -> bytes | None:
        if path == self._path:
            return self._data
        if self._function and self._function.expands(path) and self._job.read(path) is not None:
            return self._function.included(path)
        return self._job.read(path, view)

    def dump(self, extension: str, render: Callable[[], str]) -> None:
        self._job.dump(extension, render)

    def warn(self, warning: Diagnostic) -> None:
        self._job.warn(warning)

    def memoize(self, key: object, compute: Callable[[], bytes]) -> bytes:
        return self._job.memoize(key, compute)
