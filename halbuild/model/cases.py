"""The spec's `tests`: which of the user's functions check which exports."""

from dataclasses import dataclass

from halbuild.errors import Location
from halbuild.model.source import FunctionName


@dataclass(frozen=True)
class CaseSpec:
    pattern: str
    """A shell pattern for the names of exports, or of the library's functions."""
    functions: tuple[FunctionName, ...]
    where: Location
    of_functions: bool = False
    targets: tuple[str, ...] = ("*",)
    timeout: int | None = None
    uses: tuple[str, ...] = ()
    """Other exports that the case may dispatch."""
    may_match_nothing: bool = False
    """Whether the spec has exports for it that this build may lack."""
