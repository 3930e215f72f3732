"""Logs as build tools print them and as people save them."""

import codecs
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from project import COMMAND

IN_SUB = [
    "glslc sub/a.comp -DX=1 -o k.spv",
    "[12/340] /opt/sdk/bin/glslc sub/a.comp -DX=1 -o k.spv",
    "\x1b[32m[ 45%]\x1b[0m glslc sub/a.comp -DX=1 -o k.spv",
    "2031-04-05T06:07:08.9Z ++ glslc sub/a.comp -DX=1 -o k.spv",
    "\t@$VULKAN_SDK/bin/glslc sub/a.comp -DX=1 -o k.spv # isn't -DY=2",
    "cd sub && glslc a.comp -DX=1 -o k.spv && touch k.stamp",
    ": && cd sub; LANG=C nice glslc a.comp -DX=1 -ok.spv 2>&1 | tee log",
    "(cd / && true) && (cd sub && glslc a.comp -o k.spv -DX=1)",
    "cd sub || exit\nglslc a.comp -DX=1 -o k.spv",
    "pushd sub && glslc a.comp -DX=1 -o k.spv && popd",
    "+ pushd sub >/dev/null 2>&1\npushd /\npopd\nglslc a.comp -DX=1 -o k.spv\npopd",
    "pushd / || exit\npopd > /dev/null\npopd\nglslc sub/a.comp -DX=1 -o k.spv",
    "cd sub && make\nglslc sub/a.comp -DX=1 -o k.spv",
    "make[1]: Entering directory 'sub'\nglslc a.comp -DX=1 -o k.spv\nmake: Leaving directory 'x'",
    "make: Entering directory '/'\nmake: Leaving directory '/'\nglslc sub/a.comp -DX=1 -o k.spv",
    "ninja: Entering directory `sub'\n[1/1] glslc a.comp -DX=1 -o k.spv",
    "/usr/bin/cmake -E chdir sub cmake -E env A=1 glslc a.comp -DX=1 -o k.spv",
    "/bin/sh -c 'cd sub && glslc a.comp -DX=1 -o k.spv'",
    "glslc \\\n    sub/a.comp \\ \n    -DX=1 -o k.spv",
    "glslc sub/a.comp -DX=1 -o - > out/k.spv",
    r'"C:\Vulkan SDK\Bin\glslc.exe" sub\a.comp -DX=1 -o out\k.spv',
    "glslc @flags.rsp -o k.comp.spv",
    "glslangValidator -V sub/a.comp -DX=1 -o k.spv",
    "glslang -V sub/a.comp --D X=1 -DY -UY -o k.spv",
]
OTHER_LINES = """\
-- Found glslc: /usr/bin/glslc
echo don't run glslc a.comp
echo glslc b.comp -o b.spv
c++ -DGLSLC=glslc -c main.cpp -o main.o
glslc --version
glslc: warning: something
glslc -M b.comp -o b.d
glslangValidator b.comp
# glslc b.comp -o b.spv \\
"""


@pytest.mark.parametrize("line", IN_SUB)
def test_a_command_is_found_among_other_log_lines(importer, project, line):
    project.write("flags.rsp", b"'sub/a.comp'\r\n@more.rsp")
    project.write("more.rsp", "-DX=1")
    assert importer.sources(OTHER_LINES + line) == {"k": ("sub/a.comp", {"X": "1"})}
    assert not importer.warnings or "glslang" in line


def test_a_log_may_have_a_bom_crlf_spaces_and_accents(importer):
    lines = (
        'glslc "my kernels/flöu.comp" \\\r\n -DA\r\nglslc my\\ kernels/flöu.comp -o "é 1.spv"\r\n'
    )
    log = codecs.BOM_UTF8 + lines.encode() + "# Größe\r\n".encode("latin-1")
    path = "my kernels/flöu.comp"
    assert importer.sources(log) == {"flöu": (path, {"A": ""}), "é 1": (path, {})}


def test_shell_quoting_in_defines_is_undone(importer):
    line = r"""glslc a.comp -DA=f(1.0) "-DB=\"s\" \n" '-DC=a && $b' -DD=x\ \;y -DE=a#b -DF=2>log"""
    assert importer.sources(line)["a"][1] == {
        "A": "f(1.0)",
        "B": '"s" \\n',
        "C": "a && $b",
        "D": "x ;y",
        "E": "a#b",
        "F": "2",
    }


def test_a_compilation_database_is_imported(importer, project):
    records = [
        {"directory": "/", "command": "cc -c x.c", "file": "x.c"},
        {"directory": str(project / "sub"), "arguments": ["glslc", "-DX=a; $b", "a.comp"]},
        {"directory": str(project.root), "command": "cd sub && glslc '-DX={ 1 }' ../b.comp"},
        {"directory": str(project.root), "command": "glslc shade.frag"},
    ]
    log = "[\n" + ",\n".join(map(json.dumps, records)) + "\n]"
    sources = importer.sources(log, file="out/compile_commands.json")
    assert sources == {"a": ("sub/a.comp", {"X": "a; $b"}), "b": ("b.comp", {"X": "{ 1 }"})}
    assert importer.warnings.startswith("out/compile_commands.json:5: warning: left out")


@pytest.mark.parametrize("tool", ["commands", "compdb"])
def test_the_commands_that_ninja_prints_are_imported(importer, project, tool):
    project.write(
        "out/build.ninja",
        """
        rule glslc
          command = glslc $flags $in -o $out -MD -MF $out.d
        build blur.spv: glslc ../my$ kernels/flöu.comp
          flags = '-DOP=max(a, b)'
        """,
    )
    ninja = [sys.executable, "-m", "ninja", "-C", "out", "-t", tool]
    log = subprocess.run(ninja, capture_output=True, check=True).stdout
    expected = {"blur": ("my kernels/flöu.comp", {"OP": "max(a, b)"})}
    assert importer.sources(log, "-C", "out") == expected
    assert importer.sources(log, file="out/log") == expected


def test_paths_are_relative_to_the_spec_even_through_links(importer, project):
    (project / "deep/er").mkdir(parents=True)
    (project / "link").symlink_to("deep/er")
    assert importer.sources("glslc a.comp", spec="sub/m.yaml")["a"][0] == "../a.comp"
    assert importer.sources("glslc a.comp", spec="link/m.yaml")["a"][0] == "../../a.comp"
    assert importer.sources("cd link && glslc ../../b.comp")["b"][0] == "b.comp"


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("cc -c x.c", "commands.txt: error: found no glslc, glslangValidator, dxc or"),
        ("#\nglslc a.comp '-DX=1", "commands.txt:2: error: cannot read the command: the quote '"),
        (
            "#\nglslc \\\n $FLAGS a.comp",
            "commands.txt:2: error: only the shell knows what '$FLAGS'",
        ),
        ("glslc @gone", "commands.txt:1: error: cannot read the response file 'gone'"),
        ("glslc @commands.txt", "includes itself"),
        ("launch glslc a.comp -o a.spv", "cannot tell what 'launch' does"),
        ("${GLSLC} a.comp", "cannot tell what '${GLSLC}' does"),
        ("glslc\xa0a.comp", "cannot tell what 'glslc\\xa0a.comp' does"),
        ("glslc a.comp".encode("utf-16"), "save it as UTF-8"),
        (b"glslc a.comp -DX=\xe9", "commands.txt:1: error: '-DX=\\udce9' is not UTF-8"),
        ('[\n{"command": "glslc a.comp",}]', "commands.txt:2:"),
        ('[{"arguments": "glslc a.comp"}]', "not a compilation database"),
    ],
)
def test_an_unreadable_log_is_an_error(importer, log, message):
    assert message in importer.error(log)


def test_an_existing_spec_is_replaced_only_by_force(importer, project):
    project.write("m.yaml", "mine")
    refused = importer.run("glslc a.comp", "-o", "m.yaml")
    assert (refused.status, (project / "m.yaml").read_text()) == (2, "mine")
    assert "--force" in refused.err
    assert importer.run("glslc a.comp", "-o", "m.yaml", "--force").status == 0
    assert "a.comp" in (project / "m.yaml").read_text()


def test_the_manuals_import_example_works_through_a_pipe(project):
    manual = (Path(__file__).parents[2] / "docs/how-to/import.md").read_text()
    commands, spec = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)[1:3]
    project.write("scale.comp", "")
    project.write("reduce.comp", "")
    outcome = project.shell(*COMMAND, "import", "-", input=commands)
    assert (outcome.out, outcome.err) == (spec, "")


@pytest.mark.parametrize("text", ["GLSLC ?= glslc\n", "k.spv: a.comp\n\t$(CC) $< -o $@\n"])
def test_a_makefile_is_not_its_commands(importer, text):
    outcome = importer.run(text, file="Makefile")
    assert outcome.status == 2 and "this file describes a build" in outcome.err
    assert "`make -nB`" in outcome.err
