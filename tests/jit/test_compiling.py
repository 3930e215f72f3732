"""What the runtime needs, keeps and says when it compiles a kernel for a target with `jit`."""

import os
import re
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from project import kernel

import halbuild
from halbuild import runtime
from halbuild.backends import jit as compiler
from halbuild.cache import upkeep
from halbuild.errors import DeviceError, KernelError, PackageError, ToolchainError, UsageError
from halbuild.package.archive import Package
from halbuild.runtime import jit
from halbuild.runtime.specialization import settled, specialized
from halbuild.toolchain import spirv_tools

GAIN = "layout(constant_id = 5) const float GAIN = 2;"
SCRIPT = """
import sys
import numpy as np
from halbuild import runtime
x, y = np.zeros((2, 4), np.float32)
runtime.load("build/m.halpkg").dispatch("k", 1, [x, y], {"n": 1}, specialize=eval(sys.argv[1]))
compilers = "llvmlite", "halbuild.backends", "halbuild.lowering", "halbuild.toolchain"
print(y[0], "compiled" if sys.modules.keys() & compilers else "no compiler")
"""
FORKING = """
import os, signal, threading
import numpy as np
from halbuild import runtime
from halbuild.backends import jit
module, compiling = runtime.load("build/m.halpkg"), threading.Event()
compile_kernel, results = jit.compile_kernel, {}
jit.compile_kernel = lambda *given: compiling.set() or compile_kernel(*given)
def run(gain):
    x, y = np.zeros((2, 4), np.float32)
    module.dispatch("k", 1, [x, y], {"n": 1}, specialize={"GAIN": gain})
    results[gain] = y[0]
(thread := threading.Thread(target=run, args=[3])).start()
compiling.wait()
if not os.fork():
    signal.alarm(120)
    run(4)
    print(results[4], flush=True)
    os._exit(0)
os.wait()
thread.join()
print(results[3])
"""


@pytest.fixture(autouse=True)
def compiles(monkeypatch):
    """The requests that reach the compiler, in a process that has compiled nothing yet."""
    requests, compile_kernel = [], compiler.compile_kernel

    def counted(request, *more):
        requests.append(request)
        return compile_kernel(request, *more)

    monkeypatch.setattr(compiler, "compile_kernel", counted)
    monkeypatch.setattr(jit, "_results", {})
    return requests


def build(project, source=None, target="backend: llvm-cpu, jit: true", keys="", root=""):
    project.write("k.comp", source or kernel("y[i] = GAIN;", before=GAIN))
    project.spec(f"executables: {{k: {{source: k.comp, {keys}}}}}\n{root}", f"{{t: {{{target}}}}}")
    return project.build()


def result(values):
    x, y = np.zeros((2, 4), np.float32)
    with runtime.load("build/m.halpkg") as module:
        module.dispatch("k", 1, [x, y], {"n": 1}, specialize=values)
    return y[0]


def compiled_without_a_device(values):
    with Package("build/m.halpkg") as package:
        (variant,) = package.manifest.executables[0].variants
        (export,) = variant.exports
        spirv, export = specialized(package.read(export.jit.spirv), export, values)
        return jit.compiled(package, variant, export, settled(spirv))


def in_new_process(project, values):
    done = project.shell(sys.executable, "-c", SCRIPT, repr(values))
    return (done.out + done.err).strip()


@pytest.fixture
def cache(project, monkeypatch):
    """A cache that no build writes to, as long as the build comes first."""

    def switch():
        monkeypatch.setenv("HALBUILD_CACHE", str(folder := project / "cache"))
        return folder

    return switch


def test_only_a_miss_in_the_cache_imports_a_compiler(project):
    build(project)
    assert in_new_process(project, None) == "2.0 no compiler"
    assert in_new_process(project, {"GAIN": 2}) == "2.0 no compiler"
    assert in_new_process(project, {"GAIN": 3}) == "3.0 compiled"
    assert in_new_process(project, {5: 3.0}) == "3.0 no compiler"


def test_threads_and_modules_compile_equal_values_once_without_a_cache(project, cache, compiles):
    build(project)
    cache().write_text("a file stands where the folder should be")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(result, [{"GAIN": 3}, {5: 3}, {"GAIN": 4}] * 2)) == [3, 3, 4] * 2
    assert len(compiles) == 2


def test_processes_may_fill_a_new_cache_at_once(project, cache):
    build(project)
    folder = cache()
    with ThreadPoolExecutor(2) as pool:
        said = list(pool.map(in_new_process, [project] * 2, [{"GAIN": 3}] * 2))
    assert [each[:3] for each in said] == ["3.0"] * 2
    everything, damaged = upkeep.verify(str(folder))
    assert everything and not damaged


def test_a_child_that_is_forked_during_a_compilation_can_compile(project, cache):
    build(project)
    cache()
    done = project.shell(sys.executable, "-W", "ignore", "-c", FORKING)
    assert (done.out.split(), done.err) == (["4.0", "3.0"], "")


def test_a_damaged_entry_is_compiled_again_and_replaced(project, cache, compiles):
    build(project)
    folder = cache()
    result({"GAIN": 3})
    for item in upkeep.items(str(folder)):
        os.truncate(item.path, 100)
    for _ in range(2):
        jit._results.clear()
        assert result({"GAIN": 3}) == 3
    assert len(compiles) == 2


def test_a_cache_that_outgrows_its_limit_is_pruned(project, cache, monkeypatch):
    build(project)
    folder = cache()
    monkeypatch.setenv("HALBUILD_CACHE_SIZE", "16K")
    monkeypatch.setattr(upkeep, "run_detached", exec)
    assert result({"GAIN": 3}) == 3
    assert 0 < sum(item.size for item in upkeep.items(str(folder))) <= 16 << 10


def test_the_source_the_target_and_the_optimiser_are_in_the_key(project, compiles):
    changes = [
        {},
        {"source": kernel("y[i] = GAIN + x[i];", before=GAIN)},
        {"target": "backend: llvm-cpu, jit: true, cpu: host"},
        {"keys": "optimize: none"},
        {"root": "debug_level: 2"},
    ]
    for count, change in enumerate(changes, 1):
        build(project, **change)
        assert (result({"GAIN": 3}), len(compiles)) == (3, count)


@pytest.mark.parametrize("changed", ["halbuild/lowering/emit/cpu.py", "llvmlite/_version.py"])
def test_the_compiler_is_in_the_key(tmp_path, monkeypatch, changed):
    own = Path(halbuild.__file__).parent
    shutil.copytree(own / "lowering/emit", tmp_path / "halbuild/lowering/emit")
    (tmp_path / "llvmlite").mkdir()
    (tmp_path / "llvmlite/_version.py").write_text("version = '0.50.0'")
    monkeypatch.setattr(jit, "_origin_of", lambda name: tmp_path / name / "__init__.py")
    before = jit._compiler_identity.__wrapped__("llvm-cpu")
    (tmp_path / "halbuild/lowering/emit/.#cpu.py").symlink_to("an editor's lock")
    assert jit._compiler_identity.__wrapped__("llvm-cpu") == before
    with open(tmp_path / changed, "a") as file:
        file.write("\n")
    assert jit._compiler_identity.__wrapped__("llvm-cpu") != before


def test_a_plug_in_of_one_file_is_in_the_key_and_its_neighbours_are_not(tmp_path, monkeypatch):
    def identity_with(name, text):
        (tmp_path / name).write_text(text)
        return jit._compiler_identity.__wrapped__("mine")

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(jit.BACKENDS, "reference", lambda name: "my_backend:Mine")
    before = identity_with("my_backend.py", "a = 1")
    assert identity_with("neighbour.py", "") == before != identity_with("my_backend.py", "a = 2")


def test_ptx_is_compiled_with_no_tool_but_llvmlite(project, monkeypatch, ptxas):
    source = kernel("y[i] = GAIN;", before=GAIN, size="local_size_x_id = 0")
    assert not build(project, source, "backend: cuda, arch: sm_80, jit: true").err
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "no toolchains"))
    monkeypatch.setenv("HALBUILD_TOOLCHAIN", str(project / "no toolchains"))
    monkeypatch.delattr(spirv_tools, "_library")
    made = compiled_without_a_device({0: 96, "GAIN": 7})
    assert f".entry {made.entry_point}(" in made.binary.decode()
    assert b"ntid 96" in made.binary and ptxas(made.binary, "sm_80")


def test_a_missing_linker_is_named_and_not_downloaded(project, monkeypatch):
    build(project)
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "empty"))
    monkeypatch.delenv("HALBUILD_TOOLCHAIN", raising=False)
    with pytest.raises(ToolchainError, match=r"(?s)needs lld.*halbuild toolchain --install lld"):
        result({"GAIN": 3})
    assert not (project / "empty").exists()


def test_a_missing_llvmlite_is_named(project, monkeypatch):
    build(project)
    jit._compiler_identity.cache_clear()
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    with pytest.raises(ToolchainError, match="pip install llvmlite"):
        result({"GAIN": 3})


def test_without_jit_the_error_says_how_to_get_it(project):
    build(project, target="backend: llvm-cpu")
    with pytest.raises(UsageError, match="`jit: true`"):
        result({"GAIN": 3})


def comparing_depths(by_default):
    """Line 11 has what no CPU target supports."""
    before = f"""layout(constant_id = 5) const bool SHADOWS = {by_default};
        layout(binding = 2) uniform sampler2DShadow depths;"""
    return kernel("if (SHADOWS) y[i] = textureLod(depths, vec3(0), 0);", before=before)


def test_unsupported_code_that_a_constant_switches_on_is_named_with_its_line(project):
    build(project, comparing_depths("false"))
    with pytest.raises(DeviceError, match=r"k.comp:11: error: in 'k', specialised so, .* depth"):
        runtime.load("build/m.halpkg").kernel("k", {"SHADOWS": True})


def test_a_kernel_whose_defaults_do_not_build_takes_others_from_the_spec(project):
    build(project, comparing_depths("true"), keys="specialize_defaults: {SHADOWS: false}")
    assert project.export("k")["spec_constants"][0]["default"] is False
    project.edit("halbuild.yaml", "specialize_defaults: {SHADOWS: false}", "")
    assert "set `specialize_defaults`" in project.error()


def test_matrices_are_refused_until_the_workgroup_has_a_whole_subgroup(project):
    before = """#extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        #define TILE coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>"""
    body = "TILE tile = TILE(3); coopMatStore(tile, y, 0, 8, 0);"
    build(project, kernel(body, before=before, size="local_size_x_id = 0"))
    module, (x, y) = runtime.load("build/m.halpkg"), np.zeros((2, 64), np.float32)
    for values in (None, {0: 1}):
        with pytest.raises(DeviceError, match="matrices in a workgroup of 1,"):
            module.dispatch("k", 1, [x, y], {"n": 8}, specialize=values)
    module.dispatch("k", 1, [x, y], {"n": 8}, specialize={0: 8})
    assert y.tolist() == [3] * 64


def test_a_checked_kernel_is_checked_once_specialised_at_any_debug_level(project):
    source = kernel("y[i + AT] = 1;", before="layout(constant_id = 5) const uint AT = 0;")
    build(project, source, "backend: llvm-cpu, jit: true, checked: true", root="debug_level: 0")
    assert result({"AT": 3}) == 0
    with pytest.raises(KernelError, match=r"k.comp:10.*out of bounds"):
        result({"AT": 4})


@pytest.mark.parametrize(("keys", "size"), [("", 16), ("subgroup_size: 32", 32)])
def test_a_specialised_kernel_keeps_its_subgroup_size(project, keys, size):
    before = f"#extension GL_KHR_shader_subgroup_basic : require\n{GAIN}"
    source = kernel("y[i] = GAIN * gl_SubgroupSize;", before=before)
    build(project, source, "backend: llvm-cpu, jit: true, subgroup_size: 16", keys)
    assert result({"GAIN": 3}) == 3 * size


def test_each_entry_point_of_a_module_is_specialised_by_itself(project):
    build(project, kernel("y[i] = GAIN + x[i];", before=GAIN))
    listing = spirv_tools.disassemble((project / "build/binaries/m_k_t.jit.spv").read_bytes())
    entry = re.search(r'.*OpEntryPoint GLCompute %main "main".*\n', listing)[0]
    idle = "%idle = OpFunction %void None {}\n%start = OpLabel\nOpReturn\nOpFunctionEnd\n"
    idle = idle.format(re.search(r"%main = OpFunction %void None (\S+)", listing)[1])
    both = 'OpEntryPoint GLCompute %idle "idle"\n' + entry.replace('"main"', '"k"')
    both += "OpExecutionMode %idle LocalSize 1 1 1\n"
    project.write("two.spvasm", listing.replace(entry, both) + idle)
    project.edit("halbuild.yaml", "{k: {source: k.comp", "{two: {source: two.spvasm")
    project.build()
    assert result({"GAIN": 3}) == 3
    assert runtime.load("build/m.halpkg").kernel("idle", {"GAIN": 3}).export.layout.bindings == ()


def test_a_native_kernel_on_a_target_with_jit_keeps_no_spirv(project):
    project.write("k.c", "#include <halbuild/kernel.h>\nHALBUILD_KERNEL(k) {}")
    build(project)
    sources = "{t: k.c, default: k.comp}"
    project.edit("halbuild.yaml", "source: k.comp", f"source: {sources}")
    project.build()
    assert project.export("k")["jit"] is None
    with pytest.raises(UsageError, match="were fixed when it was built"):
        result({"GAIN": 3})


def test_debug_level_0_keeps_no_names_but_constants_still_go_by_theirs(project):
    build(project, root="debug_level: 0")
    spirv = (project / "build" / project.export("k")["jit"]["spirv"]).read_bytes()
    assert b"GAIN" not in spirv and b"k.comp" not in spirv
    assert result({"GAIN": 3}) == 3


def test_targets_with_equal_default_code_keep_their_own_spirv(project):
    project.write("k.comp", kernel("y[i] = GAIN > 2 ? HIGH : 0;", before=GAIN))
    target = "{backend: llvm-cpu, jit: true, defines: {HIGH: %d}}"
    project.spec("executables: {k: k.comp}", f"{{a: {target % 5}, b: {target % 6}}}")
    project.build()
    x, y = np.zeros((2, 4), np.float32)
    module = runtime.load("build/m.halpkg", target="b")
    module.dispatch("k", 1, [x, y], {"n": 1}, specialize={"GAIN": 3})
    assert y[0] == 6


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ((b'"jit":', b'"later":'), "the key `later`"),
        ((b'"optimize":', b'"":'), "is damaged"),
        ((b'"subgroup_size":8', b'"subgroup_size":"any"'), "subgroup_size(.|\n)*upgrade"),
        ((b'"cpu":"', b'"cpu":"later-'), "processor 'later-(.|\n)*upgrade"),
    ],
)
def test_settings_that_cannot_be_followed_are_refused(project, edit, message):
    build(project)
    edit_settings(edit)
    with pytest.raises(PackageError, match=message):
        result({"GAIN": 3})


def test_a_cuda_architecture_from_a_later_halbuild_is_refused(project):
    build(project, target="backend: cuda, arch: sm_80, jit: true")
    edit_settings((b"sm_80", b"sm_990"))
    with pytest.raises(PackageError, match=r"no architecture 'sm_990'(.|\n)*upgrade halbuild"):
        compiled_without_a_device({"GAIN": 7})


def edit_settings(edit):
    with zipfile.ZipFile("build/m.halpkg") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile("build/m.halpkg", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data.replace(*edit) if name.endswith(".jit.json") else data)


def test_the_package_stays_in_format_1_and_inspect_shows_what_it_keeps(project):
    build(project)
    assert project.manifest()["format_version"] == 1
    said = project.run("inspect", "build/m.halpkg").out
    assert "GAIN = 2.0" in said and "main in binaries/m_k_t.jit.spv" in said


def test_bench_specialises_an_export(project, compiles):
    build(project)
    flags = "--workload 4 --input f32[4] f32[4] --push n=4 --seconds 0 --specialize GAIN=0.5"
    assert project.run("bench", "build/m.halpkg", "k", *flags.split()).status == 0
    assert len(compiles) == 1


def test_a_moved_line_reaches_the_package_and_translates_nothing(project):
    build(project)
    project.edit("k.comp", "void main", "\nvoid main")
    rebuilt = project.build()
    assert (rebuilt.stage("retain"), rebuilt.stage("translate")) == (["k/t"], [])
    assert project.build().did_nothing
