"""Sources that a command or a Python function makes."""

import ast
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal

from halbuild.errors import CompileError
from halbuild.frontends.command import Command, environment_of
from halbuild.frontends.files import read_bytes, read_text
from halbuild.frontends.stored import StoredSourceJob
from halbuild.model.action import Workspace
from halbuild.model.source import LANGUAGE_BY_SUFFIX, Call, Generator, Source, stored_path
from halbuild.user_code.function import UserFunction


class GeneratedJob(StoredSourceJob):
    """It runs the source's generator at once, and again for each include that a function takes."""

    def __init__(self, job: Workspace, source: Source) -> None:
        generator = source.generator
        assert generator
        suffixes = (s for s, language in LANGUAGE_BY_SUFFIX.items() if language == source.language)
        suffix = next(suffixes, f".{source.language}")
        self._function = generator.call and _Function(job, generator, generator.call, suffix)
        if self._function:
            made = self._function.output(source.path)
        else:
            made = Command(job, generator, suffix).output()
        super().__init__(job, source, made, suffix)

    def read(self, path: str, view: Literal["", "code"] = "") -> bytes | None:
        if self._function and path != self.source.path and self._function.expands(path):
            return self._function.included(path)
        return super().read(path, view)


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
            try:
                made = made.encode(errors="surrogateescape")
            except UnicodeEncodeError as error:
                message = f"{self._call.name} returned text that is not Unicode: {error}"
                raise CompileError(message, about="generate") from None
        if not isinstance(made, bytes):
            found = "None" if made is None else f"a value of type {type(made).__name__}"
            message = f"{self._call.name} returned {found}"
            raise CompileError(message, hint="return the code, as str or bytes", about="generate")
        return made

    def expands(self, path: str) -> bool:
        matches = any(map(PurePosixPath(path).match, filter(None, self._call.includes)))
        return matches and self._job.read(path) is not None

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
