"""`halbuild build --substitute`."""

import re
import shutil

import numpy as np
import pytest
from project import kernel

from halbuild import runtime

# A constant of 3, and one of 5, as each kind of dump spells them.
THREE_TO_FIVE = {
    "glsl": ("3.0", "5.0"),
    "spvasm": ("%float 3", "%float 5"),
    "ll": ("3.000000e+00", "5.000000e+00"),
    "s": ("0x40400000", "0x40a00000"),
    "ptx": ("0f40400000", "0f40A00000"),
}


def edited(project, target, stage, kind, *edit, name="scale"):
    words = "show", name, "--target", target, "--stage", stage, "--as", kind, "-j", "1"
    project.write(path := f"my édit.{stage}.{kind}", project.run(*words).out.encode())
    project.edit(path, *(edit or THREE_TO_FIVE[kind]))
    return path


def factor(project, device, name="scale"):
    """Each package is loaded from a path of its own, since the next build replaces it."""
    package = project / f"{len(list(project.root.iterdir()))}.halpkg"
    shutil.copy(project / "build/m.halpkg", package)
    x, y = np.ones(64, np.float32), np.zeros(64, np.float32)
    module = runtime.load(package, device)
    module.dispatch(name, workgroups=(1, 1, 1), bindings=[x, y], push={"n": 64})
    (value,) = set(y)
    return value


@pytest.mark.parametrize(
    ("target", "stage", "kind"),
    [
        ("vk", "materialize", "glsl"),
        ("vk", "configure", "spvasm"),
        ("vk", "translate", "spvasm"),
        ("cpu", "materialize", "spvasm"),
        ("cpu", "configure", "spvasm"),
        ("cpu", "translate", "ll"),
        ("cpu", "translate", "s"),
    ],
)
def test_a_substituted_dump_runs_until_the_next_plain_build(
    everywhere, local, lavapipe, target, stage, kind
):
    device, only = {"vk": lavapipe, "cpu": local}[target], ("--target", target)
    path = edited(everywhere, target, stage, kind)
    outcome = everywhere.build(*only, "--substitute", f"scale/{target}={path}")
    assert f"{stage}:m/scale/{target}" in outcome.ran and "edited code" in outcome.err
    assert (factor(everywhere, device), factor(everywhere, device, "twin")) == (5, 3)
    everywhere.build(*only)
    assert factor(everywhere, device) == 3


@pytest.mark.parametrize(
    ("stage", "kind"), [("configure", "spvasm"), ("translate", "ll"), ("translate", "ptx")]
)
def test_each_kind_of_cuda_dump_can_be_substituted(everywhere, ptxas, stage, kind):
    path = edited(everywhere, "gpu", stage, kind)
    everywhere.build("--target", "gpu", "--substitute", f"scale/gpu={path}")
    ptx = everywhere.binary("scale")
    _, scale, twin = ptx.decode().split(".entry ")
    assert scale.startswith("m_scale(") and "0f40A00000" in scale and "0f40400000" not in scale
    assert twin.startswith("m_twin(") and "0f40400000" in twin
    assert ptxas(ptx, "sm_75")


def test_a_substitution_leaves_no_trace_in_the_build_folder_or_the_cache(everywhere):
    everywhere.build("--no-cache", "-o", "clean")
    flags = [
        f"--substitute=scale/{target}={edited(everywhere, target, 'translate', kind)}"
        for target, kind in [("vk", "spvasm"), ("cpu", "ll"), ("gpu", "ptx")]
    ]
    cache = "--cache", "empty"
    everywhere.build(*cache, *flags)
    assert everywhere.files().keys() == everywhere.files("clean").keys()
    assert everywhere.files() != everywhere.files("clean")
    assert everywhere.build(*cache, *flags).did_nothing
    assert everywhere.run("explain", *cache).out.startswith("option --substitute")
    everywhere.build(*cache, "-o", "elsewhere")
    everywhere.build(*cache)
    assert everywhere.files() == everywhere.files("elsewhere") == everywhere.files("clean")


@pytest.mark.parametrize("flags", [[], ["--dump-intermediates"]])
def test_a_dump_substituted_in_place_is_kept_and_each_edit_to_it_rebuilds(library, lavapipe, flags):
    library.build("--dump-intermediates")
    path, before = "build/intermediates/m_c_new.translate.spvasm", "%float 7"
    for value in (5, 6):
        library.edit(path, before, before := f"%float {value}")
        library.build(*flags, "--substitute", f"c/new={path}")
        assert factor(library, lavapipe, "c") == value and before in (library / path).read_text()


def test_the_manifest_has_the_workgroup_size_of_a_substituted_dump(library):
    path = edited(library, "new", "translate", "spvasm", "64 1 1", "32 2 1", name="c")
    text = (library / path).read_bytes().replace(b"\n", b"\r\n")
    library.write("a=b.spvasm", b"\xef\xbb\xbf" + text)
    library.build("--substitute", "translate:m/c/new=a=b.spvasm")
    assert library.export("c", "new")["workgroup_size"] == [32, 2, 1]


def test_substituted_kernels_keep_their_constants_and_layouts(project, local):
    before = "layout(constant_id = 1) const float K = 1.0;"
    project.write("k.comp", kernel("y[i] = K * 3.0;", before=before, size="local_size_x_id = 0"))
    project.write(
        "n.ll",
        """
        @K = external constant float
        define void @main(ptr %dispatch, i32 %x, i32 %y, i32 %z) {
          %bindings = load ptr, ptr %dispatch
          %slot = getelementptr ptr, ptr %bindings, i64 1
          %out = load ptr, ptr %slot
          %k = load float, ptr @K
          %v = fmul float %k, 3.0
          %one = insertelement <64 x float> poison, float %v, i32 0
          %all = shufflevector <64 x float> %one, <64 x float> poison, <64 x i32> zeroinitializer
          store <64 x float> %all, ptr %out, align 4
          ret void
        }
        """,
    )
    project.spec(
        """
        defaults: {specialize: {K: 2.0}, workgroup_size: [64]}
        executables:
          shader: k.comp
          native: {source: {llvm-cpu: n.ll, default: k.comp}}
        """,
        targets="{cpu: {backend: llvm-cpu}}",
    )
    project.build(
        *(
            f"--substitute={name}/cpu={edited(project, 'cpu', 'configure', kind, name=name)}"
            for name, kind in [("shader", "spvasm"), ("native", "ll")]
        )
    )
    assert factor(project, local, "shader") == factor(project, local, "native") == 10


@pytest.mark.parametrize(
    ("target", "kind", "old", "new", "said"),
    [
        ("vk", "spvasm", "OpFMul", "OpFMull", r":\d+:\d+: error: Invalid Opcode name 'OpFMull'"),
        ("vk", "spvasm", "OpFMul", "OpIMul", ": error: invalid SPIR-V"),
        ("vk", "spvasm", "Binding 1", "Binding 9", ": error: the kernel uses binding 9"),
        ("vk", "spvasm", '"main"', '"other"', ": error: the file does not define the kernel"),
        ("cpu", "ll", "fmul", "fmull", r":\d+:\d+: error: expected instruction opcode"),
        ("cpu", "ll", "kernel0", "other", ": error: the file does not define the kernel"),
        ("cpu", "s", "\t.text", "\tnonsense", r":\d+:2: error: .*mnemonic"),
        ("gpu", "ll", "fmul", "fmull", r":\d+:\d+: error: expected instruction opcode"),
        ("gpu", "ptx", "sm_75", "sm_90", r": error: the PTX must begin with: .*\.target sm_75"),
    ],
)
def test_an_error_in_a_substituted_dump_points_at_that_file(
    everywhere, target, kind, old, new, said
):
    path = edited(everywhere, target, "translate", kind, old, new)
    error = everywhere.error("--target", target, "--substitute", f"scale/{target}={path}")
    assert re.match(re.escape(path) + said, error), error


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--substitute=a=k.spvasm", "expected EXECUTABLE/TARGET=FILE"),
        ("--substitute=a/olde=k.spvasm", "did you mean 'a/old'?"),
        ("--substitute=a/old=gone.spvasm", "there is no file at gone.spvasm"),
        ("--substitute=a/old=k.ptx", "materialize takes .glsl, .spvasm; configure takes .spvasm"),
        ("--substitute=a/old=k.spvasm --substitute=configure:a/old=k.spvasm", "given twice"),
        ("--substitute=a/old=k.spvasm --compile-to=configure", "stops before translate:m/a/old"),
    ],
)
def test_substitute_explains_bad_usage(library, flags, said):
    library.write("k.spvasm", "")
    library.write("k.ptx", "")
    assert said in library.error(*flags.split(), status=2)
