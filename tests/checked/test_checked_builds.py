"""A checked target in a build, beside other targets and other readers."""

import ctypes
import os

import numpy as np
import pytest
from project import kernel

from halbuild import runtime
from halbuild.errors import KernelError
from halbuild.toolchain.tools import CLANG, LLD, SHADERC

BOTH = "{debug: {backend: llvm-cpu, checked: true}, fast: {backend: llvm-cpu}}"
PRINTS = kernel('debugPrintfEXT("%u", i);', before="#extension GL_EXT_debug_printf : require")


def error_of(project):
    x = np.zeros(4, np.float32)
    with pytest.raises(KernelError) as caught:
        runtime.load(project / "build/m.halpkg").dispatch("k", 1, [x, x], {"n": 5})
    return str(caught.value)


@pytest.mark.parametrize("level", [0, 2])
def test_the_error_follows_its_line_when_a_comment_moves_it(project, level):
    project.write("my kernels/é.comp", kernel())
    project.spec("executables: {k: my kernels/é.comp}", BOTH)
    project.build("--debug-level", level)
    assert error_of(project).startswith("my kernels/é.comp:10: error: out of bounds")
    project.edit("my kernels/é.comp", "void main", "// A comment.\nvoid main")
    project.build("--debug-level", level, "--dump-intermediates")
    assert "   11 |   y[i] *= 2.0;" in error_of(project)


def test_only_a_reader_that_can_check_finds_a_checked_kernel(project):
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}\nembed: c", BOTH)
    project.build()
    assert "checked" in project.variant("k", "debug")["requires"]
    assert "checked" not in project.variant("k", "fast")["requires"]
    library = ctypes.CDLL(str(project / "build" / project.export("k", "debug")["binary"]))
    assert not hasattr(library, "m_k")
    for_c = b"".join(project.files("build/c").values())
    assert b"fast" in for_c
    assert b"debug" not in for_c
    project.build("--target", "debug")


@pytest.mark.parametrize("others", ["", ", other: k.comp"], ids=["alone", "linked"])
def test_only_a_checked_target_needs_clang_and_another_clang_links_it_again(
    project, monkeypatch, others
):
    project.write("k.comp", kernel())
    project.spec(f"executables: {{k: k.comp{others}}}", BOTH)
    clang, libraries = CLANG.files()[0], []
    project.write("sdk/bin/ld.lld", f'#!/bin/sh\nexec "{LLD.files()[0]}" "$@"\n')
    os.chmod("sdk/bin/ld.lld", 0o755)
    monkeypatch.setenv("HALBUILD_TOOLCHAIN", f"{project / 'sdk'}{os.pathsep}{SHADERC.prefix}")
    project.build("--target", "fast")
    for flag in "", "-Os":
        project.write("sdk/bin/clang", f'#!/bin/sh\nexec "{clang}" "$@" {flag}\n')
        os.chmod("sdk/bin/clang", 0o755)
        assert not any(task.endswith("/fast") for task in project.build().ran)
        libraries.append(project.binary("k", "debug"))
    assert libraries[0] != libraries[1]


@pytest.mark.parametrize("format", ["static", "iree"])
def test_a_checked_target_refuses_the_formats_for_other_runtimes(project, format):
    project.write("k.comp", kernel())
    target = f"{{backend: llvm-cpu, checked: true, formats: [{format}]}}"
    project.spec("executables: {k: k.comp}", f"{{debug: {target}}}")
    assert "only halbuild's runtime can run a target with `checked`" in project.error(status=2)


@pytest.mark.parametrize("triple", ["aarch64-linux-gnu", "riscv64-linux-gnu"])
def test_a_checked_target_builds_for_another_architecture(project, triple):
    project.write("k.comp", kernel())
    target = f"{{backend: llvm-cpu, checked: true, triple: {triple}}}"
    project.spec("executables: {k: k.comp}", f"{{debug: {target}}}")
    project.build()
    assert b"m_k.checked" in project.binary("k")


@pytest.mark.parametrize(
    ("target", "warns"),
    [("llvm-cpu", True), ("cuda, arch: sm_80", True), ("llvm-cpu, checked: true", False)],
)
def test_the_build_says_where_printf_prints_nothing(project, target, warns):
    project.write("k.comp", PRINTS)
    project.spec("executables: {k: k.comp}", f"{{t: {{backend: {target}}}}}")
    said = project.run("build", "-j", "1").err
    assert ("k.comp:10: warning: debugPrintfEXT prints nothing" in said) == warns


def test_an_output_is_unwritten_unless_it_is_zeroed_or_passed_or_bound_to_native_code(project):
    project.write("k.comp", kernel("y[i] += x[i];"))
    project.write("fill.ll", "define void @fill(ptr %d, i32 %x, i32 %y, i32 %z) { ret void }")
    project.spec(
        """
        executables:
          k: k.comp
          fill: {source: fill.ll, layout: {bindings: [{ordinal: 0}]}}
        functions:
          unzeroed:
            inputs: &inputs {x: {dtype: f32, shape: [n]}}
            outputs: {y: {dtype: f32, shape: [n], zeroed: false}}
            dispatches: [&add {export: k, bindings: [x, y], push: {n: n}, workload: [n]}]
          zeroed:
            inputs: *inputs
            outputs: {y: {dtype: f32, shape: [n], zeroed: true}}
            dispatches: [*add]
          filled:
            inputs: *inputs
            outputs: {y: {dtype: f32, shape: [n], zeroed: false}}
            dispatches: [{export: fill, bindings: [y], workgroups: [1]}, *add]
        """,
        BOTH,
    )
    assert "this kernel runs unchecked" in project.run("build", "-j", "1").err
    module, x = runtime.load(project / "build/m.halpkg"), np.ones(9, np.float32)
    assert (module.zeroed(x) == 1).all()
    assert (module.unzeroed(x, y=x.copy()) == 2).all()
    module.filled(x)
    with pytest.raises(KernelError, match=r"uninitialised .* reads y\[0\]"):
        module.unzeroed(x)
