"""Every mistake gets its file, line, caret and a way out."""

import re

import pytest

A = "executables: {a: a.comp}\n"
VK = "targets: {vk: {backend: vulkan-spirv}}\n"


def entry(keys, name="a"):
    return f"executables:\n  {name}:\n    source: a.comp\n    {keys}\n"


def axis(value, more=""):
    return entry(f"matrix: {{t: {value}}}", '"a{t}"') + more


# The spec, with » where the caret must stand; part of the message; part of the hint.
MISTAKES = [
    # YAML
    ("executables: {a: a.comp\n»", "invalid YAML", "starts on line 1"),
    ("executables:\n»\ta: a.comp", "invalid YAML", "not tabs"),
    ("executables:\n  a: {op}»_f32.comp", "invalid YAML", "must be put in quotes"),
    ("executables:\n  »{op}: a.comp", "a key must be text", "quotes"),
    (entry("defines: {T: vec»{n}}"), "invalid YAML", "must be put in quotes"),
    (A + "»---\n" + A, "one YAML document", ""),
    ("executables:\n  a: a.comp\n  »a: b.comp", "duplicate key 'a'", "line 2"),
    (entry("targets: [»*vk]"), "no anchor 'vk'", "quotes"),
    (entry("targets: [»!vk ]"), "as a tag", "quotes"),
    ("executables: {»[a]: a.comp}", "a key must be text", "quotes"),
    (entry("<<: »b"), "merges mappings only", ""),
    # Keys and types
    ("»", "has no executables", "saxpy"),
    ("»[a, b]", "expected a mapping, found a list", ""),
    ("»executable: {a: a.comp}", "unknown key 'executable'", "did you mean 'executables'?"),
    (entry("»define: {X: 1}"), "unknown key 'define'", "did you mean 'defines'?"),
    (entry("»zzz: 1"), "unknown key 'zzz'", "expected one of: "),
    (entry("optimize: »performace"), "one of performance, size, none", "'performance'?"),
    (entry("flags: [»nanclamp]"), "found 'nanclamp'", "did you mean 'nan-clamp'?"),
    (entry("defines: »[A=1]"), "expected a mapping, found a list", "write {A: 1}"),
    (entry('defines: »[A, "F(x)=x + 1"]'), "found a list", 'write {A: "", "F(x)": "x + 1"}'),
    (A + "defines: »-DA=1 -DB=-2", "expected a mapping", "write {A: 1, B: -2}"),
    (entry("specialize: »[0=1, 1=1, 2=1, 3=1, 4=1]"), "found a list", "3: 1, ...}"),
    (entry("defines:\n      »- A: 1"), "found a list", "no - before them"),
    ("executables: »[a.comp]", "found a list", "{name: value}"),
    (A + "debug_level: »4", "one of 0, 1, 2, 3", ""),
    (A + "dump_intermediates: »maybe", "true or false", ""),
    (A + "link: »{max_exports: 0}", "at least 1", ""),
    (A + "defaults: {»matrix: {t: [1]}}", "unknown key 'matrix'", ""),
    (entry("when: [»{optimize: none}]"), "'match' is missing", ""),
    # Files and names
    ("executables: {a: »aa.comp}", "no file 'aa.comp'", "did you mean 'a.comp'?"),
    ("executables: {a: »incl/x.h}", "no file 'incl/x.h'", "did you mean 'inc/x.h'?"),
    ("executables: {a: »zzz}", "no file 'zzz'", "relative to the folder"),
    ("executables: {a: »inc}", "'inc' is not a file", ""),
    ('executables: {a: »"a\\0"}', "no file", ""),
    ("executables: {a: »inc/x.h}", "cannot tell the language", "set `language`"),
    ("executables: {»a: {optimize: none}}", "has no source", "`source`"),
    (A + "include_dirs: [»incl]", "no folder 'incl'", "did you mean 'inc'?"),
    (A + "include: [»more.yaml]", "no file 'more.yaml'", ""),
    ("executables: {»../a: a.comp}", "cannot have '/'", ""),
    ('executables: {»"a\\n": a.comp}', "cannot have '\\n'", ""),
    (A + "module: »..", "cannot be the name of a module", ""),
    (A + "targets: {»a/b: {backend: vulkan-spirv}}", "name of a target", ""),
    (axis("[1]", "  »a1: b.comp"), "two executables are named 'a1'", "halbuild.yaml:2:3"),
    (entry("matrix: {t: [1, 2]}", "»a"), "two executables are named 'a'", "put {t} in the name"),
    # Defines
    (entry("defines: {X: »[[unroll]]}"), "found a list", "must be put in quotes"),
    (entry("defines: {X: »{t}}"), "found a mapping", "must be put in quotes"),
    (entry("defines: {X: max(a, »b)}"), "'b)' is not the name of a macro", "with a comma"),
    (entry("defines: {»X=1}"), "not the name of a macro", "write X: 1"),
    (entry("defines: {X: »~}"), "ambiguous", "null"),
    (entry('defines: {X: »"a\\nb"}'), "one line", ">-"),
    # Targets
    (A + "targets: [»vulkan]", "unknown backend 'vulkan'", "did you mean 'vulkan-spirv'?"),
    (A + "»targets: []", "`targets` is empty", ""),
    (A + "targets: {»vk: {env: vulkan1.2}}", "has no `backend`", ""),
    (A + "targets: {vk: {»backnd: cuda}}", "unknown key 'backnd'", "did you mean 'backend'?"),
    (A + "targets: {vk: {backend: vulkan-spirv, »envv: x}}", "unknown key", "did you mean 'env'?"),
    (A + "targets: {vk: {backend: vulkan-spirv, env: »vulkan12}}", "one of", "'vulkan1.2'?"),
    (A + "targets: {vk: {backend: vulkan-spirv, features: »[Int61]}}", "capability", "'Int"),
    (A + "targets: {vk: {backend: vulkan-spirv, device: »vulcan}}", "unknown device", "'vulkan'?"),
    (VK + entry("targets: [»vkk]"), "no target matches 'vkk'", "did you mean 'vk'?"),
    (VK + "executables: {a: {source: {vk: a.comp, »cpu: c.ll}}}", "no target matches 'cpu'", "vk"),
    # Matrices
    (axis("[1]").replace('"a{t}"', '»"a{tt}"'), "no axis or variable 'tt'", "did you mean 't'?"),
    ('executables: {»"a{t}": a.comp}', "no axis or variable 't'", "no `matrix`"),
    (axis("[1, »1]"), "'1' stands twice", ""),
    (axis("»1..2 + 2..3"), "'2' stands twice", ""),
    (entry("matrix: {»t: []}"), "has no values", ""),
    (axis("»4..1"), "range is empty", ""),
    (axis("»1..9 times 1"), "endless", ""),
    (axis("»8"), "not in `axes`", "write [8]"),
    (axis("»type", "axes: {types: [x]}"), "not in `axes`", "did you mean 'types'?"),
    (axis('»"types[f61]"', "axes: {types: [f16]}"), "no value of 'types' matches", "'f16'?"),
    (A + "axes: {p: »q, q: p}", "defined by itself", ""),
    (axis("p", "axes: {p: {x: {matrix: {»u: p}}}}"), "contains itself", ""),
    (axis("{x: {matrix: {»t: [y]}}}"), "cannot change", ""),
    (axis("[1]", "    exclude: [{»tt: 1}]"), "no axis 'tt'", "did you mean 't'?"),
    (axis("[f16]", "    exclude: [{t: »f61}]"), "no value of 't' matches", "'f16'?"),
    (axis("{x: {when: [{match: {»tt: x}}]}}"), "no axis 'tt'", "did you mean 't'?"),
    (axis("[1]", "defaults: {exclude: [{t: »2}]}"), "no value of 't' matches '2'", ""),
    (VK + entry("exclude: [{target: »vkk}]"), "no target matches", "did you mean 'vk'?"),
    (entry('when: [{match: {executable: »"b*"}}]'), "no executable matches 'b*'", ""),
    (axis("[1]", "    vars: {»t: 2}"), "already an axis", ""),
    (axis("[fast]", '    optimize: »"{t}"'), "found 'fast'", ""),
    # Exports and layouts
    (entry("»exports: [p, q]"), "one entry point at a time", "make each an executable"),
    (entry("exports: [p, »p]"), "'p' stands twice", ""),
    (entry("»workgroup_size: [64, 0]"), "numbers above 0", ""),
    (entry("exports: {p: {»workgroup_size: [1, 1, 1, 1]}}"), "one to three", ""),
    (entry("layout: {push_constants: {n: u64}, constant_count: »1}"), "take 2 words", ""),
    (entry("layout: {bindings: »[{ordinal: 1}, {ordinal: 1}]}"), "binding 1 stands twice", ""),
    (entry("layout: {push_constants: {n: »uint}}"), "found 'uint'", ""),
]


@pytest.mark.parametrize(("spec", "message", "hint"), MISTAKES, ids=[m[1] for m in MISTAKES])
def test_a_spec_mistake_is_reported_with_its_location_and_a_hint(read, spec, message, hint):
    lines = spec.partition("»")[0].split("\n")
    error = read.error(spec.replace("»", "").encode())
    assert message in error.message
    assert hint in error.hint
    assert str(error.where) == f"halbuild.yaml:{len(lines)}:{len(lines[-1]) + 1}"


@pytest.mark.parametrize("saved", [bytes, lambda b: b"\xef\xbb\xbf" + b.replace(b"\n", b"\r\n")])
def test_a_spec_error_shows_its_line_and_exits_with_2(project, saved):
    project.write("halbuild.yaml", saved("executables: {é: {sorce: a.comp}}\n".encode()))
    assert project.error(status=2) == (
        "halbuild.yaml:1:19: error: unknown key 'sorce'\n"
        "    1 | executables: {é: {sorce: a.comp}}\n"
        "      |                   ^~~~~\n"
        "  hint: did you mean 'source'?\n"
    )


def test_an_error_in_an_included_file_names_that_file(read, project):
    project.write("more/part.yaml", "executables:\n  a: ../b.comp\n")
    error = read.error(A + "include: more/part.yaml")
    assert error.message == "duplicate executable 'a'"
    assert re.search(r"more/part.yaml:2:3$", error.hint)

    project.write("more/part.yaml", "#\nmodule: other\n")
    assert str(read.error(A + "include: more/part.yaml").where) == "more/part.yaml:2:1"


@pytest.mark.parametrize("byte", [b"\xe9", b"\x00"])
def test_a_value_must_be_utf8(read, byte):
    error = read.error(A.encode() + b"defines: {X: caf" + byte + b"}\n")
    assert (error.where.line, error.hint) == (2, "save it as UTF-8")


def test_a_very_long_line_of_brackets_is_refused_with_its_line(read):
    """A hint whose pattern backtracked would take hours over it."""
    error = read.error(A + "module: ]" + "[" * 1_000_000)
    assert "invalid YAML" in error.message
    assert error.where.line == 2
