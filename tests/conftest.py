import os
import runpy
from pathlib import Path

import pytest
from project import Project

pytest_plugins = ["devices", "python_generator", "warm_workers"]


def pytest_addoption(parser):
    parser.addoption(
        "--thorough", action="store_true", help="2,000 random edits and 200 random kills, not a few"
    )
    parser.addoption("--no-linux-calls", action="store_true", help="use halbuild's fallbacks")


def pytest_configure(config):
    if config.getoption("--no-linux-calls"):
        folder = Path(__file__).parent / "no_linux"
        runpy.run_path(str(folder / "sitecustomize.py"))
        os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), str(folder.parents[1])])


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test reads or fills the user's cache. Toolchains are shared, since they are large."""
    os.environ["HALBUILD_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    for name in list(os.environ):
        if name.startswith(("HALBUILD_REMOTE_", "HALBUILD_CACHE_")):
            del os.environ[name]


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    """An empty folder, which is the working folder, and an empty cache."""
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("HALBUILD_CACHE", str(tmp_path / "cache"))
    return Project(root, capfd)
