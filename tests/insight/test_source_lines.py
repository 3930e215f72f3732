"""`halbuild show --source`, and the lines and packs that the report is made of."""

import gzip
import re
import subprocess

import pytest
from project import kernel

from halbuild.insight.origins import FileLine, Unplaced, borrowed, origins
from halbuild.insight.packing import Packer
from halbuild.toolchain.tools import SHADERC

_QUOTE = re.compile(r"(?:;|#|//) (?:(\S.*?:\d+:.*)|no source line)")

HEADER = "// One.\n\n\n\nfloat more(float v) {\n  return v * 7.0f;\n}\n"
SOURCES = {
    "k.comp": kernel("y[i] = more(x[i]) / x[0];", before='/*\n\n\n*/\n#include "é h.h"'),
    "k.hlsl": '//\n\n\n\n#include "é h.h"\nRWStructuredBuffer<float> y;\n[numthreads(1, 1, 1)]\n'
    "void main() {\n\n\n\n\n\n  y[0] = more(y[1]) / y[2];\n}\n",
    "k.c": '#include <halbuild/kernel.h>\nstatic\n#include "é h.h"\nHALBUILD_KERNEL(k) {\n'
    "  float *y = HALBUILD_BINDING(0);\n" + "\n" * 8 + "  y[0] = more(y[1]) / y[2];\n}\n",
}


def shown(project, *flags):
    outcome = project.run("show", "k", "-j", "1", *flags)
    assert outcome.status == 0, outcome.err
    return outcome.out


def quoted_above(text, pattern):
    """The source lines that stand above the lines of code that match."""
    found, quote = set(), None
    for line in text.splitlines():
        if match := _QUOTE.fullmatch(line):
            quote = match[1]
        elif re.search(pattern, line):
            found.add(quote)
    return found


@pytest.mark.parametrize("level", ["1", "3"])
@pytest.mark.parametrize(
    ("source", "backend", "flags", "in_header", "in_source"),
    [
        ("k.comp", "vulkan-spirv", "--stage materialize --as glsl", "v \\* 7", "/ x"),
        ("k.hlsl", "vulkan-spirv", "--stage materialize --as hlsl", "v \\* 7", "/ y"),
        ("k.c", "llvm-cpu", "--stage materialize --as c", "v \\* 7", "/ y"),
        ("k.comp", "vulkan-spirv", "--stage configure", "OpFMul", "OpFDiv"),
        ("k.comp", "vulkan-spirv", "", "OpFMul", "OpFDiv"),
        ("k.hlsl", "vulkan-spirv", "", "OpFMul", "OpFDiv"),
        ("k.comp", "llvm-cpu", "--as ir", "fmul", "fdiv"),
        ("k.comp", "llvm-cpu", "--as ll", "fmul", "fdiv"),
        ("k.comp", "llvm-cpu", "--as s", "\t[fv]?mul[ps]?s?\t", "\t[fv]?div"),
        ("k.comp", "cuda", "--as ll", "fmul", "fdiv"),
        ("k.comp", "cuda", "--as ptx", "mul.*f32", "div.*f32"),
        ("k.c", "llvm-cpu", "--as ll", "fmul", "fdiv"),
        ("k.c", "llvm-cpu", "--as s", "\t[fv]?mul", "\t[fv]?div"),
    ],
)
def test_show_puts_each_source_line_above_its_code_and_changes_no_code(
    project, source, backend, flags, in_header, in_source, level
):
    project.write("é h.h", HEADER)
    project.write(source, ("\ufeff" + SOURCES[source].replace("\n", "\r\n")).encode())
    layout = ", layout: {bindings: [{ordinal: 0}]}" * (source == "k.c")
    project.spec(
        f"executables: {{k: {{source: {source}{layout}}}}}", f"{{t: {{backend: {backend}}}}}"
    )
    flags = *flags.split(), "--debug-level", level
    text = shown(project, *flags, "--source")
    ((number, line),) = (e for e in enumerate(SOURCES[source].split("\n"), 1) if "= more" in e[1])
    assert quoted_above(text, in_header) == {"é h.h:6: return v * 7.0f;"}
    assert quoted_above(text, in_source) == {f"{source}:{number}: {line.strip()}"}
    code = [line for line in text.split("\n") if not _QUOTE.fullmatch(line)]
    assert "\n".join(code) == shown(project, *flags)


def test_show_reads_the_lines_of_nonsemantic_debug_information(project):
    project.write("é h.h", HEADER)
    enabled = "450\n#extension GL_GOOGLE_include_directive : require"
    project.write("k.comp", SOURCES["k.comp"].replace("450", enabled))
    glslang = SHADERC.files()[0].parents[1] / "bin/glslang"
    subprocess.run([glslang, "-V", "-gVS", "k.comp", "-o", "k.spv"], check=True)
    project.spec("executables: {k: k.spv}")
    text = shown(project, "--stage", "materialize", "--source")
    assert quoted_above(text, "OpFMul") == {"./é h.h:6:"}
    assert quoted_above(text, "OpFDiv") == {"k.comp:15:"}


def test_show_quotes_a_generated_source(project):
    project.write("k.in", kernel("y[i] = x[i] * GAIN;"))
    project.write("make.sh", 'sed s/GAIN/7.0/ "$1" > "$2"')
    command = "[sh, make.sh, '{source}', '{output}']"
    project.spec(f"executables: {{k: {{source: k.in, language: glsl, generate: {command}}}}}")
    text = shown(project, "--source")
    assert quoted_above(text, "OpFMul") == {"k.in (generated):10: y[i] = x[i] * 7.0;"}


def test_show_quotes_no_file_that_the_build_did_not_read(project):
    project.write("private.txt", "private\n" * 9)
    project.write("k.comp", kernel('\n#line 3 "private.txt"\ny[i] = x[i] * 7.0;'))
    project.spec("executables: {k: k.comp}")
    assert quoted_above(shown(project, "--source"), "OpFMul") == {"private.txt:3:"}


def test_an_error_in_an_edited_dump_of_glsl_is_at_its_line_in_that_dump(project):
    project.write("k.comp", "//\n" * 5 + kernel(before="//\n" * 9))
    project.spec("executables: {k: k.comp}")
    text = shown(project, "--stage", "materialize", "--as", "glsl").replace("2.0", "oops")
    project.write("edited.glsl", text.encode())
    line = text[: text.index("oops")].count("\n") + 1
    assert f"edited.glsl:{line}:" in project.error("--substitute", "k/vk=edited.glsl")


def test_show_says_when_it_has_no_source_lines_to_give(library):
    words = "show", "a", "--target", "old", "--source", "--stage"
    outcome = library.run(*words, "configure", "--as", "layout")
    assert "workgroup_size" in outcome.out and "has a source line" in outcome.err
    outcome = library.run(*words, "link")
    assert outcome.status == 2 and "--source takes the stages" in outcome.err


def test_a_listing_borrows_lines_only_where_the_other_build_has_the_same_code():
    start, end = ["a", "b", "c", "d"], ["w", "x", "y", "z"]
    built = "\n".join(f"\t{name}" for name in [*start, "own", "e", "own", *end])
    lent = enumerate([*start, "other", "e", *end], 1)
    lender = '\t.file 1 "k.c"\n' + "".join(f"\t.loc 1 {n} 0\n\t{name}\n" for n, name in lent)
    lines = [[FileLine("k.c", n) for n in numbers] for numbers in (range(1, 5), range(7, 11))]
    found = borrowed(built, origins(built, "s"), lender, "s")
    assert found == [*lines[0], *[Unplaced.CODE] * 3, *lines[1]]


def test_listings_that_differ_in_their_numbering_pack_far_smaller_than_gzip_makes_them(library):
    library.write("c.comp", kernel("y[i] = sin(y[i] + x[i + 1]) * x[2 * i];\n" * 40))
    text = library.run("show", "c", "--target", "old", "--stage", "materialize").out
    texts = [re.sub(r"(?<=%)\d+", lambda id, n=n: str(int(id[0]) + n), text) for n in range(50)]
    packer = Packer()
    assert len({packer.add(each, "spvasm") for each in texts * 2}) == len(texts)
    assert 20 * sum(map(len, packer.packs())) < len(gzip.compress("".join(texts).encode()))
