"""Comparing the results that an export's variants gave to `case.agree`."""

from collections.abc import Iterator, Mapping, Sequence

from halbuild.testing.case import SharedResult
from halbuild.testing.differences import difference


def disagreements(results: Mapping[str, Sequence[SharedResult]]) -> Iterator[str]:
    """A line for each target whose result differs. `results` has each target's, in its order."""
    by_name: dict[tuple[str, int], dict[str, SharedResult]] = {}
    for target, own in results.items():
        for index, result in enumerate(own):
            repeat = sum(earlier.name == result.name for earlier in own[:index])
            by_name.setdefault((result.name, repeat), {})[target] = result
    for (name, _), by_target in by_name.items():
        if absent := [target for target in results if target not in by_target]:
            yield f"{name}: {', '.join(by_target)} gave it, and {', '.join(absent)} did not"
        # The reference is the variant that most others agree with, so the odd one is blamed.
        against = {reference: list(_against(reference, by_target)) for reference in by_target}
        fewest = min(filter(None, against.values()), key=len, default=[])
        yield from (f"{name}: {line}" for line in fewest)


def _against(reference: str, by_target: Mapping[str, SharedResult]) -> Iterator[str]:
    expected = by_target[reference]
    for target, result in by_target.items():
        if target == reference:
            continue
        ours, theirs = result.array, expected.array
        # A case may allow more for one target, such as one that computes in half precision.
        rtol, atol = max(result.rtol, expected.rtol), max(result.atol, expected.atol)
        if ours.shape != theirs.shape:
            yield f"{target} has the shape {list(ours.shape)}, and {reference} {list(theirs.shape)}"
        elif worst := difference(ours, theirs, rtol, atol):
            yield f"{target} differs from {reference} (rtol={rtol:g}, atol={atol:g}); {worst}"
