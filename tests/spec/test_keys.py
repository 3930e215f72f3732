"""What a spec means."""

import codecs
import textwrap

import pytest

from halbuild.model.layout import Binding, PushConstant
from halbuild.model.library import Declared, Linking

AS_TYPED = {
    **{text: text for text in ["1.10", "010", "0x1F", "1e3", "1_000", "on", "no", "True", "NULL"]},
    **{text: text for text in ["2001-01-01", "12:30", ".inf", "clamp(X, A, B)", "float[2]{a}"]},
    "": "",
    '""': "",
    '"null"': "null",
    "!!str null": "null",
    '"~"': "~",
    '"[[unroll]]"': "[[unroll]]",
    "'\"text\"'": '"text"',
    ">-\n    a +\n    b": "a + b",
    "null": None,
}


@pytest.mark.parametrize("typed", AS_TYPED)
def test_a_define_arrives_as_typed(read, typed):
    defines = read.defines(f"executables: {{a: a.comp}}\ndefines:\n  X: {typed}\n")
    assert defines["a"].get("X") == AS_TYPED[typed]


def test_each_layer_overrides_those_below(read):
    names = [
        "module",
        "defaults",
        "default_rule",
        "target",
        "own",
        "first",
        "second",
        "rule",
        "top",
    ]
    # Layer i sets D0 .. D(8 - i), so each define shows the highest layer that has it.
    d = [{f"D{n}": name for n in range(len(names) - i)} for i, name in enumerate(names)]
    defines = read.defines(f"""
        defines: {d[0]}
        defaults: {{defines: {d[1]}, when: [{{match: {{p: x}}, defines: {d[2]}}}]}}
        targets: {{vk: {{backend: vulkan-spirv, defines: {d[3]}}}}}
        executables:
          a:
            source: a.comp
            when: [{{match: {{q: y}}, defines: {d[7]}}}]
            matrix:
              p: {{x: {{defines: {d[5]}, when: [{{match: {{q: y}}, defines: {d[8]}}}]}}}}
              q: {{y: {{defines: {d[6]}}}}}
            defines: {d[4]}
    """)
    assert list(defines["a"].values()) == names[::-1]


def test_null_removes_a_name_and_other_keys_are_replaced(read):
    variants = read.variants("""
        defines: {A: 1, B: 2}
        include_dirs: inc
        defaults: {source: a.comp, flags: [nan-clamp], optimize: size, specialize: {0: 1, n: 2}}
        executables:
          plain:
          own: {defines: {A: null}, include_dirs: more, flags: [], specialize: {0: null}}
    """)
    plain, own = variants["plain"], variants["own"]
    assert (plain.source.flags, own.source.flags) == (("nan-clamp",), ())
    assert own.source.defines == (("B", "2"),)
    assert own.source.include_dirs == ("more", "inc")
    assert own.configuration.specialize == (("n", "2"),)
    assert own.optimize == "size"
    assert (own.origins["optimize"].line, own.origins["flags"].line) == (3, 6)


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("[08, x, 1.0]", "08 x 1.0"),
        ("-1..1", "-1 0 1"),
        ("0..40 step 16", "0 16 32"),
        ("32..128 times 2", "32 64 128"),
        ("floats + 1..2", "f32 f16 1 2"),
        ("quants[q4_*, !q4_k]", "q4_0 q4_1"),
        ("quants[!q4_?]", "q8_0"),
        ("both[f16, q8_0]", "f16 q8_0"),
    ],
)
def test_an_axis_expression_expands_to_its_values(read, axis, values):
    variants = read.variants(f"""
        axes:
          both: floats + quants
          floats: [f32, f16]
          quants: {{q4_0: , q4_1: null, q4_k: {{}}, q8_0: {{optimize: none}}}}
        executables:
          "k{{t}}":
            source: a.comp
            matrix:
              t: {axis}
    """)
    assert [name[1:] for name in variants] == values.split()
    assert all((v.optimize == "none") == (name == "kq8_0") for name, v in variants.items())


def test_placeholders_are_filled_from_axes_and_vars(read):
    (variant,) = read.variants("""
        executables:
          "{long}":
            source: "{file}.comp"
            vars: {bits: 32, long: "{type}x{bits}"}
            matrix: {type: {Float: {vars: {bits: 16}}}, file: [b], how: [size], n: [8]}
            defines: {"IS_{type:upper}": "{type:lower}{bits}_t", LIST: "int[]{n, m}{m}"}
            specialize: {0: "{n}"}
            workgroup_size: ["{n}", 2]
            optimize: "{how}"
    """).values()
    assert (variant.executable, variant.source.path) == ("Floatx16", "b.comp")
    assert dict(variant.source.defines) == {"IS_FLOAT": "float16_t", "LIST": "int[]{n, m}{m}"}
    assert variant.configuration.specialize == (("0", "8"),)
    assert variant.configuration.declared[0].workgroup_size == (8, 2, 1)
    assert variant.optimize == "size"


def test_a_label_adds_or_replaces_axes(read):
    variants = read.variants("""
        executables:
          "{op}_{type}{wide}":
            source: a.comp
            vars: {wide: ""}
            matrix:
              type: [f32, f16]
              op:
                add: {}
                xor: {matrix: {type: [i32]}}
                dot: {matrix: {n: [2, 4]}, vars: {wide: "x{n}"}, exclude: [{type: f32, n: 4}]}
    """)
    assert " ".join(variants) == "add_f32 add_f16 xor_i32 dot_f32x2 dot_f16x2 dot_f16x4"


def test_patterns_choose_targets_and_per_target_sources(read, project):
    project.write("vk-b.comp", "")
    variants = read.variants("""
        targets:
          vk-a: {backend: vulkan-spirv}
          vk-b: {backend: vulkan-spirv}
          cpu: {backend: llvm-cpu}
        defaults: {source: a.comp}
        executables:
          glob: {targets: "vk-*"}
          but: {targets: [vulkan-spirv, "!vk-a"], source: "{target}.comp"}
          off: {targets: []}
          each: {source: {default: b.comp, llvm-cpu: c.ll}, exclude: [{target: vk-a}]}
          "on_{t}": {matrix: {t: [cpu]}, targets: "{t}"}
          rule: {when: [{match: {backend: llvm-cpu}, source: b.comp}], targets: "!vk-b"}
    """)
    assert {name: variant.source.path for name, variant in variants.items()} == {
        "glob/vk-a": "a.comp",
        "glob/vk-b": "a.comp",
        "but/vk-b": "vk-b.comp",
        "each/vk-b": "b.comp",
        "each/cpu": "c.ll",
        "on_cpu/cpu": "a.comp",
        "rule/vk-a": "a.comp",
        "rule/cpu": "b.comp",
    }


def test_declared_exports_and_layouts_reach_the_variant(read):
    variants = read.variants("""
        executables:
          renamed: {source: d.hlsl, entry_point: CSMain, exports: other}
          prebuilt: {objects: e.o}
          two:
            source: c.ll
            workgroup_size: 64
            layout:
              push_constants: {a: u8, b: f64}
              bindings: [{ordinal: 3}, {ordinal: 0, flags: read-only}]
            exports: {p: , q: {entry_point: inner, workgroup_size: [8, 8]}}
    """)
    renamed, prebuilt, two = variants.values()
    assert (renamed.exports, renamed.source.entry_point) == (("other",), "CSMain")
    assert prebuilt.configuration.declared == (Declared("prebuilt"),)
    assert (prebuilt.prebuilt, prebuilt.source.language) == (True, "object")
    p, q = two.configuration.declared
    assert (p.entry_point, p.workgroup_size) == ("p", (64, 1, 1))
    assert (q.entry_point, q.workgroup_size) == ("inner", (8, 8, 1))
    assert q.layout.constant_count == 4
    assert q.layout.push_constants == (PushConstant("a", "u8", 0), PushConstant("b", "f64", 8))
    assert q.layout.bindings == (Binding(0, flags=("read-only",)), Binding(3))


def test_native_code_takes_its_layout_from_the_shader_it_replaces(read):
    variants = read.variants("""
        targets: {vk: {backend: vulkan-spirv}, cpu: {backend: llvm-cpu}}
        defaults: {source: {cpu: c.ll, default: a.comp}, defines: {N: 4}}
        executables: {inherits: , declares: {layout: {constant_count: 1}}, alone: c.ll}
    """)
    assert variants.pop("inherits/cpu").portable == variants["inherits/vk"].source
    assert {variant.portable for variant in variants.values()} == {None}


def test_top_level_keys_reach_the_library(read, project):
    project.write("blas.yaml", "executables: {a: a.comp}\nlink: {max_exports: 9}\ndebug_level: 2")
    library = read.library("blas.yaml", backends=())
    assert (library.module, library.linking, library.debug_level) == ("blas", Linking(9), 2)
    assert [target.backend for target in library.targets] == ["llvm-cpu"]


def test_included_files_share_names_and_keep_their_own_paths(read, project):
    project.write("ops/k.comp", "")
    project.write("ops/axes.yaml", "include: [part.yaml, ../halbuild.yaml]\naxes: {n: [1]}")
    project.write(
        "ops/part.yaml",
        """
        include: axes.yaml
        include_dirs: .
        defines: {A: part, B: part}
        executables: {"k{n}": {source: k.comp, matrix: {n: n}}}
        """,
    )
    variants = read.variants("include: ops/part.yaml\ninclude_dirs: inc\ndefines: {A: root}")
    source = variants["k1"].source
    assert (source.path, source.include_dirs) == ("ops/k.comp", ("inc", "ops"))
    assert dict(source.defines) == {"A": "root", "B": "part"}
    assert len(read.library().files) == 3


def test_yaml_anchors_and_merge_keys_are_expanded(read):
    defines = read.defines("""
        x-first: &first {A: 1, B: 1}
        x-second: &second {B: 2, C: 2, D: 2}
        executables:
          a: &a {source: a.comp, defines: {C: 3, <<: [*first, *second]}}
          b: {<<: *a, defines: *first}
          c: *a
    """)
    merged = {"A": "1", "B": "1", "C": "3", "D": "2"}
    assert defines == {"a": merged, "b": {"A": "1", "B": "1"}, "c": merged}


SAVED = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "latin-1 comment": lambda text: "# Größe\n".encode("latin-1") + text.encode(),
    "document markers": lambda text: f"%YAML 1.1\n---\n{text}...\n".encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_spec_is_read_whatever_its_encoding_and_line_endings(read, project, how):
    project.write("my kernels/flöu.comp", "")
    text = textwrap.dedent("""\
        executables:
          flöu:
            source: my kernels/flöu.comp
            defines:
              A: 1
              B:
    """)
    source = read.variants(SAVED[how](text))["flöu"].source
    assert (source.path, source.defines) == ("my kernels/flöu.comp", (("A", "1"), ("B", "")))


def test_executables_of_one_matrix_do_not_share_name_dependent_settings(read):
    variants = read.variants("""
        executables:
          "o{n}": {source: e.o, matrix: {n: [1, 2]}}
          "k{t}":
            source: a.comp
            defines: {X: 0}
            specialize: {0: "{t}"}
            matrix:
              t:
                1: {}
                2: {defines: {X: 2}}
        """)
    assert variants["o2"].configuration.declared[0].entry_point == "o2"
    first, second = variants["k1"], variants["k2"]
    assert (first.source.defines, second.source.defines) == ((("X", "0"),), (("X", "2"),))
    assert second.configuration.specialize == (("0", "2"),)
    assert second.origins["defines"].line - first.origins["defines"].line == 5
