"""What a test that did not fail leaves behind. A failure leaves no record, and so runs again."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import msgspec
from msgspec import Struct

from halbuild.model.action import Digest, Workspace

if TYPE_CHECKING:
    from halbuild.testing.case import SharedResult


class StoredResult(Struct, frozen=True):
    """A `SharedResult` whose array is a blob."""

    name: str
    data: Digest
    dtype: str
    shape: tuple[int, ...]
    tolerances: tuple[str, str]
    """They are text, since JSON has no infinity."""

    @classmethod
    def of(cls, job: Workspace, result: "SharedResult", prefix: str) -> Self:
        array, tolerances = result.array, (repr(result.rtol), repr(result.atol))
        data = job.store(array.tobytes())
        return cls(prefix + result.name, data, array.dtype.str, array.shape, tolerances)

    def loaded(self, job: Workspace) -> "SharedResult":
        import numpy as np

        from halbuild.testing.case import SharedResult

        array = np.frombuffer(job.load(self.data), self.dtype).reshape(self.shape)
        return SharedResult(self.name, array, *map(float, self.tolerances))


class Verdict(Struct, frozen=True):
    skipped: str = ""
    """Why the test could not run."""
    printed: str = ""
    shared: tuple[StoredResult, ...] = ()

    def stored(self, job: Workspace) -> Sequence[Digest]:
        return job.store(msgspec.json.encode(self)), *(each.data for each in self.shared)
