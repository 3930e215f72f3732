"""The pytest plug-in, which collects a spec's tests as `halbuild test` would run them.

pytest imports this in every environment that has halbuild, so the rest of halbuild is imported only
once a spec with tests is found.
"""

import re
from pathlib import Path

import pytest

_USUAL_SPECS = ["halbuild.yaml", "pipelines/*.yaml"]
_KEY = r"""(?m)(^\ufeff?|[{,]\s*)["']?(%s)["']?\s*:"""


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "flags of `halbuild test`, as in --halbuild='--target cpu --seed 3'"
    parser.addoption("--halbuild", action="append", default=[], metavar="FLAGS", help=help)
    parser.addini("halbuild_specs", "patterns for halbuild's specs", "args", _USUAL_SPECS)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    patterns = parent.config.getini("halbuild_specs")
    is_named = file_path.suffix in (".yaml", ".yml") and parent.session.isinitpath(file_path)
    if not ((is_named or any(map(file_path.match, patterns))) and _may_have_tests(file_path)):
        return None
    from halbuild.pytest_items import SpecFile

    return SpecFile.from_parent(parent, path=file_path)


def _may_have_tests(path: Path) -> bool:
    """Other plug-ins collect YAML too, and other tools have a folder called `pipelines`."""
    text = path.read_text("utf-8", "replace")
    is_spec = path.name == "halbuild.yaml" or re.search(_KEY % "executables|module|targets", text)
    return bool(is_spec and re.search(_KEY % "tests|include", text))
