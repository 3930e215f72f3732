"""The first release's task ids stay, and a build folder that it left is still understood.

`folder/build.tar.gz` may never change. Commit 4cbf4a9 made it by running
`halbuild build main.yaml other.yaml --dump-intermediates` twice, with an edit to add.comp between.
"""

import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from project import COMMAND

FOLDER = Path(__file__).parent / "folder"
SPECS = "main.yaml", "other.yaml"
USERS_FILES = {"notes.txt": b"mine", "binaries/main_mine_vk.spv": b"mine too"}

VARIANT_IDS = {
    f"{stage}:main/{executable}/{target}"
    for stage in ("materialize", "configure", "translate")
    for executable in ("kept", "gone")
    for target in ("vk", "x64")
}
IDS = VARIANT_IDS | {
    "link:main/main_linked_cpu/x64",
    "link:main/main_linked_spirv/vk",
    "serialize:main/main_linked_cpu/x64",
    "serialize:main/main_linked_spirv/vk",
    "analyse:main",
    "pool:main",
    "schedule:main/biased",
    "pack:main/biased",
    "resolve:main/biased",
    "package:main",
    "embed:main",
    "combine:main/llvm-cpu",
}


@pytest.fixture
def sources(project):
    ignore = shutil.ignore_patterns("*.tar.gz")
    shutil.copytree(FOLDER, project.root, ignore=ignore, dirs_exist_ok=True)
    project.write("dodo.py", f"import halbuild\ntask_kernels = halbuild.doit_tasks({SPECS})\n")


@pytest.fixture
def released(project, sources):
    """Unpacks the folder, puts files of the user's in it, and gives the release's outputs."""
    with tarfile.open(FOLDER / "build.tar.gz") as archive:
        archive.extractall(project.root, filter="data")
    outputs = project.files()
    for path, content in USERS_FILES.items():
        project.write(f"build/{path}", content)
    return outputs


def doit(project, *words):
    outcome = project.shell(sys.executable, "-m", "doit", *words)
    assert outcome.status == 0, outcome.out + outcome.err
    return set(re.findall(r"(?m)^\.  (.*)", outcome.out))


def of_module(module, files):
    return {path: content for path, content in files.items() if module in path}


def remove_an_executable(project):
    project.edit("main.yaml", "  gone: {source: add.comp, defines: {TWICE: 1}}\n", "")


def clean_build(project, *words):
    project.build(*words, "-o", "clean", "--no-cache")
    return project.files("clean")


def test_the_command_keeps_its_task_ids(project, sources):
    built = project.build(*SPECS)
    assert {*IDS, "serialize:other/add/vk"} <= {*built.ran, *built.cached}


def test_doit_keeps_its_task_ids(project, sources):
    project.edit("other.yaml", "add: ", '"a=1*%": ')
    escaped = "translate:other/a%3D1%2A%25/vk"
    assert escaped in doit(project, escaped)
    assert {*VARIANT_IDS, "package:main"} <= doit(project, "package:main")
    assert "package:other" in doit(project, "kernels")


@pytest.mark.parametrize("flags", [(), ("--dump-intermediates",)], ids=["plain", "dumping"])
def test_a_later_build_equals_a_clean_one(project, released, flags):
    assert {"binaries/main_gone_vk.spv", "intermediates/main_gone_x64.translate.s"} <= {*released}
    remove_an_executable(project)
    project.edit("add.comp", "+=", "*=")
    project.build(*SPECS, *flags)
    assert project.files() == clean_build(project, *SPECS, *flags) | USERS_FILES
    assert project.build(*SPECS, *flags).did_nothing


def test_a_later_build_through_doit_equals_a_clean_one(project, released):
    remove_an_executable(project)
    doit(project)
    assert project.files() == clean_build(project, *SPECS) | USERS_FILES


def test_building_one_spec_leaves_the_others_outputs_for_clean_to_remove(project, released):
    project.build("main.yaml")
    ours = clean_build(project, "main.yaml") | USERS_FILES
    assert project.files() == ours | of_module("other", released)
    assert project.run("clean", "other.yaml").status == 0
    assert project.files() == ours


def test_clean_removes_every_output_and_nothing_else(project, released):
    listed = project.run("clean", "-n").out.splitlines()
    assert sorted(listed) == sorted(f"build/{path}" for path in released)
    assert project.files() == released | USERS_FILES
    assert project.run("clean").status == 0
    assert project.files() == USERS_FILES
    assert not (project / "build/.halbuild").exists()


@pytest.mark.parametrize(("first", "second"), [("main", "other"), ("other", "main")])
def test_clean_of_a_spec_removes_its_outputs_and_nothing_else(project, released, first, second):
    remove_an_executable(project)
    assert project.run("clean", f"{first}.yaml").status == 0
    assert project.files() == of_module(second, released) | USERS_FILES
    assert project.run("clean", f"{second}.yaml").status == 0
    assert project.files() == USERS_FILES


@pytest.mark.parametrize(
    ("command", "statuses"),
    [
        ("explain main.yaml other.yaml", {0}),
        ("report main.yaml", {0}),
        # The cache lacks the earlier results, so `diff` may refuse with a message.
        ("diff main.yaml --previous", {0, 1, 2}),
        ("diff main.yaml kept --target vk --previous", {0, 1, 2}),
    ],
)
def test_looking_inside_gives_no_traceback_and_loses_no_output(
    project, released, command, statuses
):
    outcome = project.shell(*COMMAND, *command.split())
    assert "Traceback" not in outcome.err
    assert outcome.status in statuses, outcome.err
    assert (released | USERS_FILES).items() <= project.files().items()
    project.run("clean")
    assert not released.keys() & project.files().keys()
