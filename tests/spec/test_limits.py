"""A spec past a limit is refused before the work is done: most of these would never end."""

import pytest

A = "executables: {a: a.comp}\n"


def chain(link, count):
    return "\n".join(link.replace("THIS", str(n + 1)).replace("LAST", str(n)) for n in range(count))


def matrix(axes, more=""):
    return f"executables: {{a: {{source: a.comp, matrix: {{{', '.join(axes)}}}}}}}\n{more}\n"


TEN = ", ".join(f"v{n}: {{matrix: {{aLAST: xLAST}}}}" for n in range(10))
PAST = {
    "size": (A + "#" * 2**24, "larger than 16 MiB"),
    "nesting": ("- " * 10**6, "nested more than 64"),
    "nesting by aliases": ("x-0: &a0 []\n" + chain("x-THIS: &aTHIS [*aLAST]", 999), "nested more"),
    "aliases": (
        "x-0: &a0 [x]\n" + chain(f"x-THIS: &aTHIS [{', '.join(['*aLAST'] * 9)}]", 20),
        "aliases expand to more than 2,000,000",
    ),
    "merge keys": (
        f"x-0: &a {dict.fromkeys(range(5000), 1)}\n" + chain("x-THIS: {<<: *a}", 5000),
        "aliases expand",
    ),
    "range": (matrix(["t: 1..999999999999"]), "more than 100,000 values"),
    "ranges": (A + "axes:\n" + chain("  xTHIS: 1..99999", 999), "more than 1,000,000 values"),
    "combinations": (matrix(f"t{n}: 1..99" for n in range(30)), "more than 1,000,000 variants"),
    "executables": (
        "executables:\n" + chain('  "kTHIS_{p}_{q}": {matrix: {p: 1..300, q: 1..300}}', 20),
        "more than 1,000,000 variants",
    ),
    "targets": (
        matrix(["p: 1..500", "q: 1..500"], "targets:\n" + chain("  tTHIS: {backend: llvm-cpu}", 5)),
        "more than 1,000,000 variants",
    ),
    "labels with matrices": (
        matrix(["t: x25"], "axes:\n  x0: [v]\n" + chain(f"  xTHIS: {{{TEN}}}", 25)),
        "more than 1,000,000 variants",
    ),
    "axes": (matrix(f"t{n}: [v]" for n in range(5000)), "more than 32 axes"),
    "axes within axes": (
        matrix(["t: x0"], "axes:\n" + chain("  xLAST: {v: {matrix: {aTHIS: xTHIS}}}", 5000)),
        "more than 32 axes",
    ),
    "references": (A + "axes:\n" + chain("  xLAST: xTHIS", 5000), "more than 32 deep"),
    "variables": (
        A + "defaults:\n  vars:\n    v0: xx\n" + chain('    vTHIS: "{vLAST}{vLAST}"', 99),
        "longer than 16,384",
    ),
}


@pytest.mark.parametrize("what", PAST)
def test_a_spec_past_a_limit_is_refused(read, what):
    text, message = PAST[what]
    assert message in read.error(text.encode()).message


def test_includes_may_nest_only_to_the_limit(read, project):
    for n in range(32):
        project.write(f"{n}.yaml", f"include: {n + 1}.yaml")
    project.write("32.yaml", "{}")
    assert "a" in read.variants(A + "include: 1.yaml")
    assert read.error(A + "include: 0.yaml").message == "includes are nested more than 32 deep"


def test_a_large_library_is_within_the_limits(read):
    axes = "{p: 1..20, q: 1..20, r: 1..50}"
    spec = f'executables: {{"a{{p}}_{{q}}_{{r}}": {{source: a.comp, matrix: {axes}}}}}'
    assert len(read.variants(spec)) == 20_000
