"""The examples in the manual's pages about building do what those pages say."""

import os
import re
import sys
from pathlib import Path

import pytest
from project import kernel

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def write_files(project, page):
    """A block whose first line is a comment with a file's name is that file."""
    for text in blocks(page, r"\w+"):
        if named := re.match(r"(?:#|//|\{#) (\S+)(?: #\})?\n", text):
            project.write(named[1], text)


@pytest.mark.parametrize("name", ["doit", "inspecting", "templates"])
def test_a_guides_commands_print_what_it_shows(name, project, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    write_files(project, page := f"how-to/{name}.md")
    commands = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.M)
    assert commands
    for command, shown in commands:
        outcome = project.shell("sh", "-c", command)
        assert outcome.status == 0, command + outcome.err
        assert re.search(".*".join(map(re.escape, shown.split("...\n"))), outcome.out, re.S), (
            f"{command} printed:\n{outcome.out}"
        )


def test_the_manuals_options_and_probe_choose_what_is_built(project):
    write_files(project, "how-to/options.md")
    project.write("halbuild.yaml", blocks("how-to/options.md", "yaml")[0])
    project.write("gemm.comp", kernel(size="local_size_x = TILE"))
    project.build("--set", "tile=32", "--set", "math=fast")
    assert project.manifest("build/halbuild.halpkg")["options"] == {
        "math": "fast",
        "tensor": "yes",
        "tile": "32",
    }
    assert len(project.files("build/binaries")) == 2
    project.edit("tensor.comp", "GL_KHR_cooperative_matrix", "GL_KHR_unknown")
    project.build()
    assert list(project.files("build/binaries")) == ["halbuild_gemm_plain_vulkan.spv"]


def test_the_manuals_python_builds_and_gives_the_graph(project):
    project.write(
        "imaging.yaml",
        "targets: {vk-mobile: {backend: vulkan-spirv}}\nexecutables: {saxpy: saxpy.comp}",
    )
    project.write("saxpy.comp", kernel())
    names = {}
    for text in blocks("reference/python.md", "python")[:2]:
        exec(text, names)
    assert names["result"].packages == (str(project / "build/imaging.halpkg"),)
    assert {"translate:imaging/saxpy/vk-mobile", "package:imaging"} < names["affected"]


def test_the_reference_lists_every_command_and_every_flag_of_build(project):
    page = (DOCS / "reference/commands.md").read_text()
    commands = re.findall(r"^  ([a-z][a-z-]*)  ", project.run("--help").out, re.M)
    assert {"init", "build", "cache"} < set(commands)
    assert [name for name in commands if not re.search(rf"\| \[?`{name}`", page)] == []
    page += (DOCS / "how-to/teams.md").read_text()
    flags = set(re.findall(r"--[a-z-]+", project.run("build", "--help").out))
    assert flags - set(re.findall(r"--[a-z-]+", page)) == set()
