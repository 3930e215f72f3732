"""The key `tests`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from halbuild.errors import SpecError
from halbuild.model.cases import CaseSpec
from halbuild.model.library import VariantSpec
from halbuild.spec.generators import function_name
from halbuild.spec.names import Paths, check_patterns, matching
from halbuild.spec.nodes import Text
from halbuild.spec.placeholders import fill_in_place
from halbuild.spec.schema import CaseKeys, Root

FUNCTION_MARK = "()"
"""After a pattern or a name, it means the function and not an export that is called the same."""


def read_cases(
    root: Root,
    paths: Paths,
    options: Mapping[str, str],
    variants: Sequence[VariantSpec],
    tuned: Iterable[str],
) -> Iterator[CaseSpec]:
    """Some exports' names come from their code, so the planner of tests checks the patterns."""
    exports = {name for variant in variants for name in variant.exports or [variant.executable]}
    exports.update(tuned)
    targets = {name for each in variants for name in (each.target.name, each.target.backend)}
    for typed, given in root.tests.items():
        keys = given if isinstance(given, CaseKeys) else CaseKeys(tuple(given))
        if not keys.case:
            raise SpecError("expected FILE.py:FUNCTION, found nothing", typed.where)
        if keys.timeout == 0:
            raise SpecError("`timeout` must be at least 1", keys.node.key("timeout").where)
        if keys.targets and root.targets and not options:
            check_patterns(keys.targets, sorted(targets), "target")
        pattern = (name := fill_in_place(typed, options)).removesuffix(FUNCTION_MARK)
        has_exports = name == pattern and bool(matching(pattern, exports))
        has_functions = name != pattern or bool(matching(pattern, root.functions))
        yield CaseSpec(
            str(pattern),
            tuple(function_name(fill_in_place(each, options), paths) for each in keys.case),
            typed.where,
            of_functions=has_functions and not has_exports,
            targets=tuple(map(str, keys.targets or ["*"])),
            timeout=keys.timeout,
            uses=tuple(str(fill_in_place(each, options)) for each in keys.uses),
            may_match_nothing=has_exports
            or (bool(options) and any(_may_match(pattern, each) for each in root.executables)),
        )


def _may_match(pattern: str, executable: Text) -> bool:
    """Whether other values of the options might give this entry a name that fits the pattern."""
    loose = re.sub(r"\{.*?\}", "*", executable)
    return fnmatchcase(loose, pattern) or fnmatchcase(pattern, loose)
