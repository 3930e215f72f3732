"""What halbuild tells its user. A `HalbuildError` is a clean message; only a bug is a traceback."""

import errno
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Location:
    """A place in a user's file. Lines and columns count from 1; 0 means unknown."""

    path: str
    line: int = 0
    column: int = 0
    width: int = 1
    keys: str = ""
    """In a spec that is Python data, the way to the value, as in `['targets'][0]`."""

    def __str__(self) -> str:
        path = redacted(display_path(self.path))  # A URL may have been given for a path.
        return ":".join([path + self.keys, *(str(n) for n in (self.line, self.column) if n)])

    def excerpt(self) -> list[str]:
        """The line itself and a caret under the place, if the file still has that line."""
        if not self.line:  # The file may be a pipe, or gigabytes of weights.
            return []
        try:
            with open(self.path, encoding="utf-8-sig", errors="replace") as file:
                lines = file.read().split("\n")
        except OSError:
            return []
        if not 0 < self.line <= len(lines):
            return []
        text = redacted(lines[self.line - 1].rstrip().replace("\t", " "), keep_columns=True)
        gutter = f"{self.line:>5} | "
        if not self.column:
            return [gutter + text[:_EXCERPT_WIDTH]]
        skipped = max(0, self.column - _EXCERPT_WIDTH)
        text, indent = text[skipped : skipped + 2 * _EXCERPT_WIDTH], self.column - 1 - skipped
        caret = "^".ljust(min(self.width, len(text) - indent), "~")
        return [gutter + text, "| ".rjust(len(gutter)) + " " * indent + caret]


_EXCERPT_WIDTH = 120
_CHOICES_LISTED = 20
_URL = re.compile(r"(://|\bhttps?:/)\S*")  # Normalising a URL as a path leaves it one slash.
_SECRETS = re.compile(r"(?<=/)[^/].*(?=@)|(?<=/t/)[^/]+|(?<=\?).*[^'\")\]:,.]")
_SHORTAGES = errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM

FEWER_JOBS = "the system is short of memory, processes or open files; `-j N` runs fewer jobs"


@dataclass(frozen=True)
class Diagnostic:
    """One error or warning.

    Tasks are cached by content and so know no spec lines. A task's diagnostic that is the fault of
    a spec key names that key in `about`, and the build points at the line that set it. Of several
    keys, with spaces between, it takes the first that is set.
    """

    message: str
    where: Location | None = None
    hint: str = ""
    about: str = ""
    severity: Literal["error", "warning"] = "error"
    generated: Location | None = field(default=None, compare=False)
    """If `where` is in a template, the place in one of the texts that were made from it."""

    def __post_init__(self) -> None:
        for name in ("message", "hint"):
            object.__setattr__(self, name, redacted(getattr(self, name)))

    def __str__(self) -> str:
        lines = [f"{self.where or 'halbuild'}: {self.severity}: {self.message}"]
        if self.where:
            lines += self.where.excerpt()
        if self.generated:
            lines += [f"  generated as {self.generated}", *self.generated.excerpt()]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class HalbuildError(Exception):
    """A fault that the user can fix."""

    exit_status = 1

    def __init__(
        self, message: str, where: Location | None = None, *, hint: str = "", about: str = ""
    ) -> None:
        super().__init__(redacted(message))
        self.diagnostics: tuple[Diagnostic, ...] = (Diagnostic(message, where, hint, about),)

    @property
    def message(self) -> str:
        """The first diagnostic's message, without its place or its hint."""
        return self.diagnostics[0].message

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic]) -> Self:
        """An error that carries all that a compiler said."""
        error = cls("")
        error.diagnostics = tuple(diagnostics)
        return error

    @classmethod
    @contextmanager
    def amending(cls, **fields: Any) -> Iterator[None]:
        """Raise any error from the block as this class, with these fields in each diagnostic."""
        try:
            yield
        except HalbuildError as error:
            raise cls.of(replace(each, **fields) for each in error.diagnostics) from None

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class UsageError(HalbuildError):
    """A command or function was given something it cannot use."""

    exit_status = 2


class SpecError(UsageError):
    """A spec is malformed or contradicts itself."""


class CompileError(HalbuildError):
    """A kernel cannot be built for a target. It fails one task."""

    @classmethod
    def of_system(cls, error: OSError) -> Self:
        """The error for a full disk, or for a file that may not be written."""
        path = error.filename2 or error.filename
        where = Location(os.fsdecode(path)) if path else None
        hint = FEWER_JOBS if error.errno in _SHORTAGES else ""
        return cls(error.strerror or str(error), where, hint=hint)


class UnsupportedError(CompileError):
    """The kernel may be right, but the target cannot do it. `unsupported: skip` leaves it out.

    Skipped variants are counted by `reason`, which is the message unless one is given. Give one if
    the message has a number that differs between kernels.
    """

    def __init__(
        self,
        message: str,
        where: Location | None = None,
        *,
        hint: str = "",
        about: str = "",
        reason: str = "",
    ) -> None:
        super().__init__(message, where, hint=hint, about=about)
        self.reason = reason

    @classmethod
    def beyond(cls, needed: int, what: str, target: str, most: int, about: str) -> Self:
        """The error for a kernel that exceeds one of a target's limits."""
        return cls(
            f"the kernel needs {needed:,} {what}, and the target '{target}' allows {most:,}",
            about=about,
            reason=f"the kernel needs more than {most:,} {what}",
        )


class WorkerSpoilt(CompileError):
    """A task has failed and left its process unfit for another, as by losing a device."""


class ToolchainError(HalbuildError):
    """A native tool is missing and cannot be installed."""


class PackageError(HalbuildError):
    """A package is damaged, or newer than this halbuild."""


class DeviceError(HalbuildError):
    """A device is missing, cannot run what it is asked to, or has failed."""


class KernelError(HalbuildError):
    """A kernel on a `checked` target made a mistake. The device can still be used."""


def nearest(name: str, valid: Iterable[str]) -> str | None:
    """The valid name of which `name` is most likely a misspelling."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in valid}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return str(by_folded[close[0]]) if close else None


def suggest(name: str, valid: Iterable[str], *, otherwise: str | None = None) -> str:
    """A hint for a name that is not valid: the nearest one, else `otherwise` or the choices."""
    choices = list(valid)
    if (near := nearest(name, choices)) is not None:
        return f"did you mean '{near}'?"
    if otherwise is not None or not choices:
        return otherwise or ""
    more = ", ..." if len(choices) > _CHOICES_LISTED else ""
    return f"expected one of: {', '.join(choices[:_CHOICES_LISTED])}{more}"


def redacted(text: str, *, keep_columns: bool = False) -> str:
    """Hide what may be a credential in each URL: a user and a password, a conda token, a query."""

    def stars(secret: re.Match[str]) -> str:
        return "*" * (len(secret[0]) if keep_columns else 3)

    return _URL.sub(lambda url: _SECRETS.sub(stars, url[0]), text)


def display_path(path: str) -> str:
    """`path` as the user would type it: relative if it lies under the working folder."""
    relative = os.path.relpath(path)
    return os.path.normpath(path) if relative.startswith("..") else relative


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], most: int = 4) -> str:
    others = len(names) - most
    return ", ".join(names[:most]) + (f" and {others:,} more" if others > 0 else "")
