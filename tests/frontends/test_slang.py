"""Slang sources: their inputs, entry points, messages, layouts and debug information."""

import importlib.util
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import KernelError
from halbuild.model.tool import Identity
from halbuild.toolchain import spirv_tools
from halbuild.toolchain.tools import SLANGPY, SlangTool

COMPUTE = '[shader("compute")] [numthreads(8, 1, 1)]'
VK13 = "{vk: {backend: vulkan-spirv, env: vulkan1.3}}"


def slang(body="y[i] = 1;", before=""):
    """The body is on line 4."""
    main = f"{COMPUTE} void main(uint i : SV_DispatchThreadID)"
    return f"{before}\nRWStructuredBuffer<float> y;\n{main} {{\n    {body}\n}}\n".encode()


def assembly(project, export="k"):
    return spirv_tools.disassemble(project.binary(export))


def stored(project):
    """The number that the optimised kernel stores."""
    return float(re.search(r"OpConstant %float (\S+)", assembly(project))[1])


def bindings(project, export):
    return [(b["name"], b["ordinal"]) for b in project.export(export)["layout"]["bindings"]]


def push_constants(project, export):
    layout = project.export(export)["layout"]
    return [(each["name"], each["offset"]) for each in layout["push_constants"]]


@pytest.fixture
def modules(project):
    project.spec("include_dirs: [first, lib]\nexecutables: {k: src/k.slang, other: other.slang}")
    project.write("other.slang", slang())
    project.write("src/k.slang", slang("y[i] = value();", "import maths.base_value;"))
    project.write("first/README", "")
    project.write(
        "lib/maths/base-value.slang",
        'module base_value;\n__include part;\n#include "../number.h"\n'
        "public float value() { return part() + NUMBER; }",
    )
    project.write("lib/maths/part.slang", "implementing base_value;\nfloat part() { return 10; }")
    project.write("lib/number.h", "#pragma once\n#define NUMBER 1")
    project.build()
    assert stored(project) == 11


def test_an_edit_to_a_module_or_a_header_rebuilds_only_its_users(project, modules):
    assert project.build().did_nothing
    project.edit("lib/maths/part.slang", "10", "20")
    assert project.build().stage("materialize") == ["k/vk"]
    assert stored(project) == 21
    project.edit("lib/number.h", "1", "2")
    assert project.build().stage("materialize") == ["k/vk"]
    assert stored(project) == 22
    project.edit("lib/number.h", "#define", "// A comment.\n#define")
    assert project.build().stage("translate") == []


def test_a_new_file_that_hides_a_module_is_noticed(project, modules):
    for value, folder in enumerate(["first", "src"], 5):
        text = f"public float value() {{ return {value}; }}"
        project.write(f"{folder}/maths/base_value.slang", text)
        project.build()
        assert stored(project) == value


def test_a_precompiled_module_never_stands_in_for_its_source(project, modules):
    project.write("lib/maths/base-value.slang-module", b"out of date")
    project.edit("lib/number.h", "1", "2")
    project.build()
    assert stored(project) == 12


def test_a_header_above_a_linked_folder_is_the_one_above_its_target(project, modules):
    (project / "elsewhere").mkdir()
    (project / "lib/maths").rename(project / "elsewhere/maths")
    (project / "lib/maths").symlink_to("../elsewhere/maths")
    project.write("elsewhere/number.h", "#define NUMBER 7")
    project.build()
    assert stored(project) == 17


def test_a_missing_module_is_an_error_until_it_is_written(project):
    project.spec("executables: {k: k.slang}")
    project.write("k.slang", slang("y[i] = value();", "import later;"))
    error = project.error()
    assert "k.slang:1:8: error: cannot open file 'later.slang'" in error
    assert "`include_dirs`" in error
    project.write("later.slang", "public float value() { return 3; }")
    project.build()
    assert stored(project) == 3


def test_two_checkouts_share_a_cache_and_have_no_absolute_paths(project, modules, tmp_path_factory):
    cache, copy = tmp_path_factory.mktemp("cache"), tmp_path_factory.mktemp("copy")
    project.edit("halbuild.yaml", "executables", "debug_level: 3\nexecutables")
    shutil.copytree(project.root, copy, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    project.build("--cache", cache)
    assert str(project.root).encode() not in project.binary("k")
    again = project.build(copy / "halbuild.yaml", "-o", copy / "build", "--cache", cache)
    assert not again.stage("materialize")
    assert "materialize:m/k/vk" in again.cached


def test_defines_reach_modules_and_may_be_empty_or_have_parameters(project):
    project.spec("""
        executables:
          k: {source: k.slang, defines: {T: float, NOTHING: "", "MIX(a, b)": "(a * 10 + b)"}}
    """)
    project.write("k.slang", slang("y[i] = NOTHING MIX(value(), 3);", "import inner;"))
    project.write("inner.slang", "module inner;\npublic T value() { return MIX(1, 2); }")
    project.build()
    assert stored(project) == 123
    project.edit("inner.slang", "MIX(1, 2)", "unknown")
    assert "inner.slang:2:27: error: undefined identifier 'unknown'" in project.error()


def test_a_preamble_can_import_and_moves_no_line(project):
    project.spec("executables: {k: {source: src/k.slang, preamble: [import four;, '#define N 2']}}")
    project.write("src/k.slang", slang("y[i] = N * value();"))
    project.write("src/four.slang", "public float value() { return 4; }")
    project.build()
    assert stored(project) == 8
    project.edit("src/k.slang", "N *", "M *")
    assert "src/k.slang:4:12: error: undefined identifier 'M'" in project.error()
    project.edit("halbuild.yaml", "four", "five")
    assert "error: in the preamble's line `import five;`: cannot open" in project.error()


def test_files_as_editors_save_them_compile(project):
    project.spec('include_dirs: ["my lib"]\nexecutables: {k: "mes noyaux/flöu 1.slang"}')
    text = slang("y[i] = value();", 'import inner; /* caf\xe9 */\n#include "empty.h"')
    project.write("mes noyaux/flöu 1.slang", b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    project.write("my lib/inner.slang", b"// caf\xe9\r\npublic float value() { return 4; }")
    project.write("my lib/empty.h", b"")
    project.build()
    assert stored(project) == 4
    project.write("my lib/inner.slang", "public float value();".encode("utf-16"))
    assert "my lib/inner.slang:1: error: the file is in UTF-16" in project.error()


SEVERAL = f"""
RWStructuredBuffer<float> y;
struct Push {{ float scale; }};
[vk::push_constant] ConstantBuffer<Push> push;
{COMPUTE} void fill(uniform float value, StructuredBuffer<float> x) {{ y[0] = value * x[0]; }}
[numthreads(4, 1, 1)] void scale() {{ y[0] *= push.scale; }}
[shader("vertex")] float4 corner() : SV_Position {{ return 1; }}
"""


@pytest.mark.parametrize(
    ("keys", "exports"),
    [
        ("", {"fill": "fill", "scale": "scale"}),
        ("entry_point: fill", {"k": "fill"}),
        ("exports: [scale]", {"scale": "scale"}),
        ("exports: {a: scale, b: fill, c: scale}", {"a": "scale", "b": "fill", "c": "scale"}),
    ],
)
def test_entry_points_are_named_or_found_and_each_has_its_own_push_constants(
    project, keys, exports
):
    project.spec(f"executables: {{k: {{source: k.slang, optimize: none, {keys}}}}}", VK13)
    project.write("k.slang", SEVERAL)
    assert "warning" not in project.build().err
    (executable,) = project.manifest()["executables"]
    assert {e["name"]: e["entry_point"] for e in executable["variants"][0]["exports"]} == exports
    for export, function in exports.items():
        assert push_constants(project, export) == [("value" if function == "fill" else "scale", 0)]
        assert bindings(project, export) == [("y", 0), *[("x", 1)] * (function == "fill")]


def test_the_members_of_a_parameter_block_have_the_users_names(project):
    project.spec("executables: {k: k.slang}")
    before = "struct Data { float by; StructuredBuffer<float> x; }; ParameterBlock<Data> data;"
    project.write("k.slang", slang("y[i] = data.by * data.x[i];", before))
    project.build()
    assert bindings(project, "k") == [("y", 0), ("data", 0), ("data.x", 1)]


def test_a_generic_entry_point_takes_its_arguments_from_a_matrix(project):
    project.spec("""
        executables:
          "k{n}": {source: k.slang, entry_point: "put<int, {n}>", matrix: {n: [3, 5]}}
    """)
    project.write(
        "k.slang",
        "RWStructuredBuffer<float> y;\n"
        '[shader("compute")] [numthreads(N, 1, 1)] void put<T, int N>() { y[0] = sizeof(T); }',
    )
    project.build()
    assert [project.export(f"k{n}")["workgroup_size"][0] for n in (3, 5)] == [3, 5]
    project.spec("executables: {k: k.slang}")
    assert 'as in `entry_point: "' in project.error()
    project.spec(
        'executables: {k: {source: k.slang, exports: {a: "put<int, 1>", b: "put<int, 2>"}}}'
    )
    assert "a generic entry point only once" in project.error(status=2)


@pytest.mark.parametrize(
    ("keys", "source", "message"),
    [
        (
            "",
            slang("/* é */ y[i] = missing;"),
            "k.slang:4:20: error: undefined identifier 'missing'\n"
            "    4 |     /* é */ y[i] = missing;\n      |                    ^~~~~~~\n",
        ),
        ("", slang("int a; int a;"), "hint: see previous declaration of 'a' (k.slang:4)"),
        ("", slang("y[i] = 1", ""), "k.slang:5:1: error: unexpected '}', expected ';'"),
        ("", slang(before='#include "no.h"'), "hint: headers are looked for beside"),
        ("", b"", "error: the source has no compute entry point"),
        ("", b'[shader("vertex")] float4 v() : SV_Position { return 1; }', "no compute entry"),
        ("entry_point: mian", slang(), "no entry point 'mian'"),
        ("exports: [fill, scael]", SEVERAL, "did you mean 'scale'?"),
        ("defines: {T: flaot}", slang("y[i] = T(1);"), "yaml:1:36: error: undefined identifier"),
        ("", SEVERAL.replace("value *", "value * push.scale *"), "a kernel can have one block"),
        ("", slang().replace(b" void", b" [WaveSize(32)] void"), "set `subgroup_size: 32`"),
        ("flags: warnings-as-errors", slang("int n = 1.5;"), "k.slang:4:13: error: implicit"),
    ],
)
def test_a_mistake_gives_one_error_at_its_place(project, keys, source, message):
    project.spec(f"executables: {{k: {{source: k.slang, {keys}}}}}")
    project.write("k.slang", source)
    error = project.error()
    assert message in error
    assert error.count("error:") == 1


def test_a_wave_size_that_the_spec_repeats_is_required_of_the_device(project):
    project.spec("executables: {k: {source: k.slang, subgroup_size: 16}}", "[llvm-cpu]")
    source = slang("y[i] = WaveGetLaneCount();").replace(b" void", b" [WaveSize(16)] void")
    project.write("k.slang", source)
    project.build()
    y = np.zeros(8, "f4")
    runtime.load(project / "build/m.halpkg", "local").dispatch("k", workload=(8,), bindings=[y])
    assert y.tolist() == [16] * 8


def test_a_warning_is_shown_at_its_place_unless_warnings_are_off(project):
    project.spec("executables: {k: k.slang}")
    project.write("k.slang", slang("int n = 1.5;"))
    assert "k.slang:4:13: warning: implicit conversion from 'float'" in project.build().err
    project.spec("executables: {k: {source: k.slang, flags: no-warnings}}")
    assert "warning" not in project.build().err


@pytest.mark.parametrize(
    ("flags", "stride", "order"),
    [("[]", 64, "RowMajor"), ("row-major", 64, "ColMajor"), ("scalar-layout", 48, "RowMajor")],
)
def test_layouts_are_slangcs_unless_a_flag_changes_them(project, flags, stride, order):
    """Slang's rows are SPIR-V's columns."""
    project.spec(f"executables: {{k: {{source: k.slang, flags: {flags}}}, g: g.comp}}", VK13)
    project.edit("halbuild.yaml", "g: g.comp", f"g: {{source: g.comp, flags: {flags}}}")
    project.write("g.comp", "#version 450\nvoid main() {}")
    before = "struct S { float a; float3 b; float2x2 m; float4 c; }; StructuredBuffer<S> x;"
    project.write("k.slang", slang("y[i] = x[i].m[0][1];", before))
    project.build()
    assert f"ArrayStride {stride}\n" in assembly(project)
    assert order in assembly(project)


def test_hlsl_compiled_as_slang_has_registers_shifts_and_unused_buffers(project):
    project.spec(
        "executables: {k: {source: k.hlsl, language: slang, register_shifts: {t: 4, u: 8}}}"
    )
    project.write(
        "k.hlsl",
        """
        ByteAddressBuffer x : register(t1);
        StructuredBuffer<int> unused : register(t2);
        RWStructuredBuffer<float> y : register(u1);
        [numthreads(8, 1, 1)] void CSMain() { y[0] = x.Load<float>(0); }
        """,
    )
    assert "warning" not in project.build().err
    assert bindings(project, "k") == [("x", 5), ("unused", 6), ("y", 9)]


def test_a_file_called_hlsl_has_hlsls_macro_and_loop_scopes_as_in_slangc(project):
    project.spec("executables: {k: {source: k.hlsl, language: slang}}")
    body = "int n = 1; { for (int n = 4; false;) {} y[i] = n + 10 * __HLSL__; }"
    project.write("k.hlsl", slang(body))
    project.build()
    assert stored(project) == 14


def test_a_pointer_to_a_struct_may_be_the_first_parameter(project):
    """The option that keeps unused resources makes Slang crash on this."""
    keys = "{source: k.slang, defines: {T: %s}}"
    project.spec(f"executables: {{k: {keys % 'Node'}, numbers: {keys % 'float4'}}}", VK13)
    project.write(
        "k.slang",
        "struct Node { float x; Node* next; }; struct Push { T* items; };\n"
        "[vk::push_constant] ConstantBuffer<Push> push; StructuredBuffer<int> unused;\n"
        f"{COMPUTE} void main(uint i : SV_DispatchThreadID) {{ push.items[i].x = 1; }}",
    )
    project.build()
    assert push_constants(project, "k") == [("items", 0)]
    assert (bindings(project, "k"), bindings(project, "numbers")) == ([], [("unused", 0)])


@pytest.mark.parametrize("level", range(4))
def test_each_debug_level_keeps_more_of_the_source(project, level):
    project.spec(f"debug_level: {level}\nexecutables: {{k: {{source: k.slang, optimize: none}}}}")
    project.write("k.slang", slang("y[i] = value();", "import inner;"))
    padding = "// ü" + "." * 300_000
    project.write("inner.slang", f"{padding}\npublic float value() {{ return 4; }} // The end.")
    project.build()
    text = assembly(project)
    assert ('OpName %y "y"' in text) == (level >= 1)
    assert bool(re.search(r"OpLine %\d+ 4 ", text)) == (level >= 2)
    assert ("y[i] = value();" in text) == ("The end." in text) == (level == 3)


def test_an_open_workgroup_size_is_set_at_run_time_on_vulkan_1_1(project, lavapipe):
    project.spec("executables: {k: k.slang}")
    project.write(
        "k.slang",
        "RWStructuredBuffer<float> y; [SpecializationConstant] const uint WIDTH = 2;\n"
        "[numthreads(WIDTH, 2, 1)] void k(uint i : SV_GroupIndex) { y[i] = WIDTH; }\n",
    )
    project.build()
    assert project.export("k")["workgroup_size"] == [2, 2, 1]
    y, module = np.zeros(8, "f4"), runtime.load(project / "build/m.halpkg", lavapipe)
    module.dispatch("k", workload=(3, 2), bindings=[y], specialize={"WIDTH": 3})
    assert y.tolist() == [3] * 6 + [0] * 2
    project.edit("k.slang", "[numthreads", "[numthreads(1, 1, 1)] void other() {} [numthreads")
    assert "`env: vulkan1.3`" in project.error()


def test_a_listing_quotes_the_lines_of_slang(project):
    project.spec("executables: {k: k.slang}")
    project.write("k.slang", slang("y[i] = 5;"))
    assert "; k.slang:4: y[i] = 5;" in project.run("show", "k", "--source").out


def test_dumps_show_the_preprocessed_text_the_module_and_its_layout(project):
    project.spec("executables: {k: {source: k.slang, defines: {N: 3, 'TWICE(a)': 2 * a}}}")
    body = 'for (int n = 0; n < N; n++) { y[n] = TWICE(HALF); printf("a ; { b"); }'
    project.write("k.slang", slang(body, '#include "half.h"'))
    project.write("half.h", "#define HALF 0.5\nstruct S { int a; };")
    project.build("--dump-intermediates")
    dumps = project.files("build/intermediates")
    (expanded,) = (text for name, text in dumps.items() if name.endswith("materialize.slang"))
    assert expanded.decode().splitlines() == [
        "struct S {",
        "    int a;",
        "};",
        "RWStructuredBuffer < float > y;",
        '[shader("compute")][numthreads(8, 1, 1)] void main(uint i : SV_DispatchThreadID) {',
        "    for (int n = 0; n < 3; n ++) {",
        "        y[n] = 2 * 0.5;",
        '        printf("a ; { b");',
        "    }",
        "}",
    ]
    (first,) = (text for name, text in dumps.items() if name.endswith("materialize.spvasm"))
    assert b"OpSource Slang" in first
    assert any(b'"name": "y"' in text for name, text in dumps.items() if name.endswith(".json"))


def test_an_edited_dump_is_substituted_and_finds_the_modules_beside_its_source(project):
    project.spec("executables: {k: {source: src/k.slang, defines: {N: 3}}}")
    project.write("src/k.slang", slang("y[i] = N * value();", "import inner;"))
    project.write("src/inner.slang", "public float value() { return 4; }")
    text = project.run("show", "k", "--stage", "materialize", "--as", "slang").out
    project.write("edited.slang", text.replace("3 *", "5 *"))
    project.build("--substitute", "k/vk=edited.slang")
    assert stored(project) == 20


def test_a_checked_target_points_at_the_line_of_an_imported_module(project):
    project.spec("executables: {k: k.slang}", "{cpu: {backend: llvm-cpu, checked: true}}")
    project.write("k.slang", slang("put(y, i);", "import lib.inner;"))
    project.write(
        "lib/inner.slang",
        "public void put(RWStructuredBuffer<float> b, uint i) {\n b[i + 1] = 1;\n}",
    )
    project.build()
    module = runtime.load(project / "build/m.halpkg", "local")
    with pytest.raises(
        KernelError, match=r"(?s)lib/inner\.slang:2.*out of bounds.* index 8 of y, "
    ):
        module.dispatch("k", workload=(8,), bindings=[np.zeros(8, "f4")])


def test_a_generated_slang_source_imports_from_beside_its_template(project):
    project.spec('executables: {k: {source: k.slang.in, generate: [sed, s/@/2/, "{source}"]}}')
    project.write("k.slang.in", slang("y[i] = @ * value();", "import inner;"))
    project.write("inner.slang", "public float value() { return 4; }")
    project.build()
    assert stored(project) == 8


def test_an_error_in_a_template_points_into_the_template(project):
    project.spec('executables: {"k{n}": {source: k.slang.j2, matrix: {n: [3]}}}')
    project.write("k.slang.j2", slang("y[i] = {{ n }};", "{% for _ in range(3) %}\n{% endfor %}"))
    project.build()
    assert "OpConstant %float 3" in assembly(project, "k3")
    project.edit("k.slang.j2", "y[i] =", "z[i] =")
    assert re.search(r"k\.slang\.j2:5\S* error: undefined identifier 'z'", project.error())


def test_a_standard_module_can_be_imported(project):
    project.spec("executables: {k: {source: k.slang, flags: experimental}}", VK13)
    project.write("k.slang", slang(before="import slang.neural;"))
    project.build()
    assert stored(project) == 1


def test_another_release_of_slang_compiles_again(project, monkeypatch):
    project.spec("executables: {k: k.slang, g: g.comp}")
    project.write("g.comp", "#version 450\nvoid main() {}")
    project.write("k.slang", slang())
    project.write("library", "one release")
    monkeypatch.setattr(
        SlangTool, "identity", lambda _: Identity(files=(str(project / "library"),))
    )
    project.build()
    project.write("library", "the next release")
    assert project.build().stage("materialize") == ["k/vk"]


def test_without_the_extra_the_error_says_what_to_install(project, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == SLANGPY.name else find(name)
    )
    project.spec("executables: {k: k.slang}")
    project.write("k.slang", slang())
    assert "pip install 'halbuild[slang]'" in project.error()


def test_the_manuals_example_runs_and_has_the_error_that_it_shows(project):
    manual = (Path(__file__).parents[2] / "docs/reference/slang.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL)
    for text in (text for language, text in blocks if language in ("slang", "yaml")):
        project.write(text.split()[1], text)
    project.build()
    exec(dict(blocks)["python"].replace('halpkg")', 'halpkg", "local")'), {})
    project.edit("ops.slang", "a + b", "a + c")
    assert dict(blocks)["text"] in project.error()
