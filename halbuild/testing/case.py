"""The argument of a test's function."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halbuild.errors import UsageError, suggest
from halbuild.package.manifest import Export
from halbuild.runtime import Buffer, Image, Module
from halbuild.runtime.bindings import Resource
from halbuild.runtime.device import Specialization
from halbuild.runtime.grid import Extent
from halbuild.runtime.push import Push
from halbuild.runtime.weights.parameters import Weights
from halbuild.user_code.reads import unwatched


class CaseSkipped(BaseException):
    """Ends a case without a verdict. The user's `except Exception` lets it pass."""


@dataclass(frozen=True)
class SharedResult:
    """An array on which an export's variants must agree."""

    name: str
    array: NDArray[Any]
    rtol: float
    atol: float


class Case:
    """One export, or one function, in the variant of one target."""

    def __init__(
        self, module: Module, name: str, target: str, seed: int = 0, *, is_function: bool = False
    ) -> None:
        self.name, self.target, self.seed = name, target, seed
        self.device = module.device
        export = None if is_function else module.export(name)
        self.axes = dict(export.axes) if export else {}
        """The executable's place in its matrix. The values are text."""
        self.metadata = dict(export.metadata) if export else {}
        self.shared: list[SharedResult] = []
        """What `agree` has been given."""
        self._module, self._is_function = module, is_function

    @cached_property
    def rng(self) -> "np.random.Generator":
        """Every variant gets the same numbers from it."""
        return np.random.default_rng(self.seed)

    @property
    def export(self) -> Export:
        """The layout, the workgroup size and the open constants of this variant."""
        return self._module.export(self._export_name(None))

    def dispatch(
        self,
        workgroups: Extent | None = None,
        bindings: Sequence[Resource | Sequence[Resource]] = (),
        push: Push = None,
        *,
        workload: Extent | None = None,
        specialize: Specialization | None = None,
        export: str | None = None,
    ) -> None:
        """Run the export, as `Module.dispatch` does, or another `export` that the test `uses`."""
        name = self._export_name(export)
        with unwatched():  # The files that a driver reads are no inputs of the test.
            self._module.dispatch(
                name, workgroups, bindings, push, workload=workload, specialize=specialize
            )

    def call(self, *arguments: Any, **keywords: Any) -> Any:
        """Call the function that is being tested, and return its outputs."""
        if not self._is_function:
            raise UsageError(
                f"'{self.name}' is an export, which a case runs with `case.dispatch`",
                hint=f'to test a function of that name, write "{self.name}()" under `tests`',
            )
        with unwatched():
            return getattr(self._module, self.name)(*arguments, **keywords)

    def load_parameters(self, weights: Weights) -> None:
        """Give the function that is being tested its parameters, as `runtime.load` takes them."""
        if not self._is_function:
            raise UsageError(f"'{self.name}' is an export, and only a function has parameters")
        self._module.functions[self.name].load_parameters(weights)

    def agree(
        self,
        result: ArrayLike | Buffer | Image,
        *,
        rtol: float | None = None,
        atol: float = 0.0,
        name: str = "",
    ) -> None:
        """Ask that every variant gives this result, within `atol + rtol * abs(other's)`.

        By default `rtol` is 1e-5 for floats, and integers must be equal."""
        array = np.array(result.numpy() if isinstance(result, Buffer | Image) else result)
        if array.dtype.kind not in "biufc":
            raise UsageError(f"`case.agree` compares numbers, not values of type {array.dtype}")
        if rtol is None:
            rtol = 1e-5 if array.dtype.kind in "fc" else 0.0
        if not (rtol >= 0 and atol >= 0):
            raise UsageError(f"a tolerance must be 0 or more, unlike rtol={rtol}, atol={atol}")
        name = str(name) or f"result {len(self.shared) + 1}"
        self.shared.append(SharedResult(name, array, float(rtol), float(atol)))

    def skip(self, reason: str) -> NoReturn:
        """End the case, and have the summary say that it could not run."""
        raise CaseSkipped(reason)

    def _export_name(self, asked: str | None) -> str:
        if asked is None and self._is_function:
            raise UsageError(f"'{self.name}' is a function, which a case runs with `case.call`")
        if asked is not None and asked not in (known := self._module.exports):
            hint = suggest(asked, known, otherwise="list it under the test's `uses`")
            raise UsageError(f"the test of '{self.name}' cannot dispatch '{asked}'", hint=hint)
        return asked or self.name

    def __repr__(self) -> str:
        return f"<case {self.name}/{self.target} on {self.device}>"
