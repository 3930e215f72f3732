"""A user's function, called so that whatever it does stays within one task."""

import faulthandler
import io
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import cast

from halbuild.errors import CompileError, Diagnostic, KernelError, Location, suggest
from halbuild.model.action import Workspace
from halbuild.model.source import FunctionName
from halbuild.model.views import path_from
from halbuild.user_code.imports import OwnModules
from halbuild.user_code.reads import ReadWatcher, is_library

_LOG = 2
_LOG_LINES = 40
_CALLERS_NAMED = 4


class UserFunction:
    """It serves one task, and calls in that task share the user's modules. Give the task the tool
    `PYTHON`, which stands for the interpreter and the installed packages.

    The function runs in the spec's folder. What it prints is a warning, and what it raises is an
    error at the user's line. A mistake that has no such line is `about` this key of the spec.
    """

    def __init__(
        self, job: Workspace, name: FunctionName, environment: Mapping[str, str] | None, about: str
    ) -> None:
        """With no `environment`, the function has the worker's."""
        self._job, self._name, self._environment, self._about = job, name, environment, about
        self._file = os.path.join(job.root, name.file)
        self._watcher = ReadWatcher(job)
        self._modules = OwnModules(job, self._watcher, self._file)

    def call(self, arguments: Sequence[object], keywords: Mapping[str, object]) -> object:
        result, said = self.call_quietly(arguments, keywords)
        if said:
            message = f"{self._name} said:\n{said}"
            self._job.warn(Diagnostic(message, about=self._about, severity="warning"))
        return result

    def call_quietly(
        self, arguments: Sequence[object], keywords: Mapping[str, object]
    ) -> tuple[object, str]:
        """The result, and the end of what was printed. An error's cause is what was raised."""
        printed = _Printed()
        try:
            with self._isolated(printed), self._modules.installed(), self._watcher.watching():
                known = vars(self._modules.main())
                if callable(function := known.get(self._name.function)):
                    result = function(*arguments, **keywords)
        except BaseException as error:  # `sys.exit` must not end the worker.
            raise self._error(error, printed.tail()) from error
        if not callable(function):
            names = [name for name, value in known.items() if callable(value) and name[0] != "_"]
            raise CompileError(
                f"{self._name.file} has no function '{self._name.function}'",
                hint=suggest(self._name.function, names),
                about=self._about,
            )
        self._watcher.confirm()
        return result, printed.tail()

    @contextmanager
    def _isolated(self, printed: "_Printed") -> Iterator[None]:
        stream = io.TextIOWrapper(printed, "utf-8", "backslashreplace", write_through=True)
        with ExitStack() as stack:
            with suppress(FileNotFoundError):  # A worker can outlive the folder that it began in.
                stack.callback(os.chdir, os.getcwd())
            os.chdir(self._job.root)
            stack.enter_context(redirect_stdout(stream))
            stack.enter_context(redirect_stderr(stream))
            stack.enter_context(warnings.catch_warnings())
            stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
            stack.callback(setattr, sys, "argv", sys.argv)
            stack.callback(_restore_environment, dict(_raw_environment()))
            stack.callback(faulthandler.disable)
            sys.argv = [self._name.file]
            if self._environment is not None:
                _set_environment(self._environment)
            faulthandler.enable(_LOG, all_threads=False)  # A crash then names the user's line.
            yield

    def _error(self, error: BaseException, said: str) -> CompileError:
        frames = traceback.walk_tb(error.__traceback__)
        found = [(frame.f_code.co_filename, line, 0) for frame, line in frames]
        what = "".join(traceback.format_exception_only(error)).strip()
        if isinstance(error, SyntaxError):
            found.append((error.filename or "", error.lineno or 0, error.offset or 0))
            what = f"{type(error).__name__}: {error.msg}"
        places = [place for each in reversed(found) if (place := self._place(*each))]
        message, hints = f"{self._name} raised {what}", []
        if isinstance(error, KernelError) and (fault := error.diagnostics[0]).where:
            # The mistake is at the kernel's line, and the function's lines only led there.
            message, hints = fault.message, [fault.hint] if fault.hint else []
            places.insert(0, fault.where)
        if named := [f"{each.path}:{each.line}" for each in places[1 : 1 + _CALLERS_NAMED]]:
            hints.append(f"called from {', '.join(named)}")
        return CompileError(
            f"{message}\n{said}".strip(),
            places[0] if places else None,
            hint="; ".join(hints),
            about=self._about,
        )

    def _place(self, file: str, line: int, column: int) -> Location | None:
        """A template counts too, if code was compiled under its name."""
        path = os.path.join(self._job.root, file)
        if is_library(path) or not os.path.isfile(path):
            return None
        name = path_from(self._job.root, path)
        return Location(name, line, column if name.endswith(".py") else 0)


class _Printed(io.BytesIO):
    def close(self) -> None:
        """It stays readable, whoever closes the stream."""

    def tail(self) -> str:
        lines = self.getvalue().decode(errors="replace").strip().split("\n")
        return "\n".join(lines[-_LOG_LINES:])


def _raw_environment() -> Mapping[str | bytes, str | bytes]:
    """`os.environ` decodes each variable that it gives, which takes longer than a small test."""
    return cast(Mapping[str | bytes, str | bytes], vars(os.environ)["_data"])


def _restore_environment(raw: Mapping[str | bytes, str | bytes]) -> None:
    if raw != _raw_environment():
        _set_environment({os.fsdecode(name): os.fsdecode(value) for name, value in raw.items()})


def _set_environment(variables: Mapping[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())
