"""Which files a command's arguments name as specs."""

import os
from collections.abc import Iterable

PathLike = str | os.PathLike[str]


def find_specs(specs: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    """Absolute paths, from paths and shell patterns. With none, the usual places are tried."""
    given = several(specs)
    if not given:
        many = os.path.isdir("pipelines") and not os.path.exists("halbuild.yaml")
        given = ("pipelines/*.yaml" if many else "halbuild.yaml",)
    found = (path for each in given for path in ([each] if os.path.isfile(each) else _glob(each)))
    return tuple(dict.fromkeys(map(os.path.abspath, found)))


def several(given: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    if isinstance(given, str | os.PathLike):
        return (os.fspath(given),)
    return tuple(os.fspath(each) for each in given)


def _glob(pattern: str) -> list[str]:
    import glob

    if matches := sorted(glob.glob(pattern, recursive=True)):
        return matches
    from halbuild.errors import UsageError, suggest

    hint = "name one, write halbuild.yaml or pipelines/NAME.yaml, or run `halbuild init`"
    near = glob.glob(os.path.join(glob.escape(os.path.dirname(pattern)), "*.y*ml"))
    raise UsageError(f"there is no spec at {pattern}", hint=suggest(pattern, near, otherwise=hint))
