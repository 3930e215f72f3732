"""Calling a case's function, and putting its failure into words."""

import inspect
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

# NumPy's assertions look through `sys.path` as they are imported. If a case were the first to
# import them, it would depend on every name in its folder.
import numpy.testing
from numpy.typing import NDArray

from halbuild.errors import CompileError, DeviceError, WorkerSpoilt
from halbuild.model.action import Workspace
from halbuild.model.source import FunctionName
from halbuild.testing.assertions import difference_behind
from halbuild.testing.case import Case, CaseSkipped
from halbuild.user_code.function import UserFunction

_SKIPS = (("unittest", "SkipTest"), ("_pytest.outcomes", "Skipped"))
"""Other frameworks' ways to skip. A case can raise one only if it has imported the module."""


@dataclass(frozen=True)
class CaseOutcome:
    skipped: str = ""
    """The reason, if the function ended without a verdict."""
    printed: str = ""


def run_case(job: Workspace, name: FunctionName, case: Case, about: str = "") -> CaseOutcome:
    """Raises CompileError if the case fails. All that the function reads is an input of the job.

    The step that calls this must set `runs_kernels`, since a kernel may crash or never end."""
    function = UserFunction(job, name, None, about)
    try:
        result, printed = function.call_quietly([case], {})
    except CompileError as error:
        if (cause := error.__cause__) is None:
            raise
        if isinstance(cause, _skips()):
            return CaseOutcome(str(cause) or f"{name} skipped it")
        raise _explained(error, cause) from None
    # `(a == b).all()` gives NumPy's own False, and `a == b` an array.
    if isinstance(result, bool | np.bool_ | np.ndarray) and _is_false(np.asarray(result)):
        raise CompileError(f"{name} returned False", about=about)
    if inspect.isgenerator(result) or inspect.iscoroutine(result) or inspect.isasyncgen(result):
        if inspect.iscoroutine(result):
            result.close()  # Otherwise Python would warn that it was never awaited.
        hint = "write a plain function, without `yield` or `async`"
        raise CompileError(f"calling {name} ran none of its code", hint=hint, about=about)
    return CaseOutcome(printed=printed)


def _is_false(returned: NDArray[Any]) -> bool:
    return returned.dtype == bool and not returned.all()


def _skips() -> tuple[type[BaseException], ...]:
    loaded = (getattr(sys.modules[module], n) for module, n in _SKIPS if module in sys.modules)
    return CaseSkipped, *loaded


def _explained(error: CompileError, cause: BaseException) -> CompileError:
    (diagnostic,) = error.diagnostics
    if worst := difference_behind(cause):
        diagnostic = replace(diagnostic, message=f"{diagnostic.message}\n{worst}")
    # After a fault, CUDA fails every later call of the process, and a Vulkan device is lost.
    kind = WorkerSpoilt if isinstance(cause, DeviceError) else CompileError
    return kind.of([diagnostic])
