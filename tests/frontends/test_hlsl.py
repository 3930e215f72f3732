"""HLSL written for DXC gets DXC's interface, or is refused with a spelling that works."""

import random
import re
import subprocess

import pytest

from halbuild.errors import CompileError
from halbuild.frontends.hlsl import read_hlsl
from halbuild.model.source import Dialect, RegisterShifts, Source
from halbuild.toolchain import spirv_tools
from halbuild.toolchain.tools import SHADERC

OUT = "[[vk::binding(0)]] RWStructuredBuffer<uint> o;"


def shader(before=OUT, body="o[0] = 1;", attributes="", parameters=""):
    return f"{before}\n{attributes}[numthreads(1, 1, 1)] void main({parameters}) {{\n{body}\n}}\n"


class Files:
    """A job that reads from memory, so that a case costs only its compile."""

    def __init__(self, text, dialect=Dialect(), headers=(), **keys):  # noqa: B008
        self._files = {"k.hlsl": text, **dict(headers)}
        self.warnings = []
        self.module = read_hlsl(self, Source("k.hlsl", "hlsl", **keys), dialect, 1)
        assert spirv_tools.violation(self.module.code, dialect) is None
        self.layout = self.module.interface.entry_points[0].layout
        self.assembly = spirv_tools.disassemble(self.module.code)

    def read(self, path, view=""):
        return self._files[path].encode() if path in self._files else None

    def warn(self, warning):
        self.warnings.append(warning)

    @property
    def bindings(self):
        return {b.name: (b.set, b.ordinal) if b.set else b.ordinal for b in self.layout.bindings}

    def offsets(self, struct):
        found = re.findall(rf"OpMemberDecorate %{struct} \d+ Offset (\d+)", self.assembly)
        return list(map(int, found))


def refusal(text, **keys):
    with pytest.raises(CompileError) as raised:
        Files(text, **keys)
    return raised.value.diagnostics[0]


def test_resources_without_a_binding_take_the_free_ones_in_order():
    before = """
        typedef StructuredBuffer<uint> Words;
        Words first, second;
        uint loose;
        AppendStructuredBuffer<uint> idle;
        RWStructuredBuffer<uint> counted : register(u1);
        cbuffer Block { uint member; };
        namespace inner { RWByteAddressBuffer first; }
        Words spaced : register(space2);
        [[vk::binding(1 + 2)]] Words fixed : register(t9);
        """
    built = Files(shader(before, "counted[counted.IncrementCounter()] = loose + member;"))
    assert built.bindings == {
        "first": 0,
        "counted": 1,
        "second": 2,
        "fixed": 3,
        "$Global": 4,
        "idle": 5,
        "Block": 7,
        "inner::first": 8,
        "counted@count": 9,
        "spaced": (2, 0),
    }
    assert built.warnings == []


def test_register_shifts_move_registers_but_not_vk_bindings():
    before = """
        cbuffer Block : register(b1) { float scale; };
        SamplerState linear_filter : register(s1);
        Texture2D picture : register(t1, space3);
        [[vk::counter_binding(7)]] AppendStructuredBuffer<float> o : register(u1, space1);
        [[vk::binding(2)]] StructuredBuffer<float> fixed : register(t0);
        [[vk::combinedImageSampler]] Texture2D both : register(t5);
        [[vk::combinedImageSampler]] SamplerState both_filter : register(s5);
        """
    body = "o.Append(picture.SampleLevel(linear_filter, scale, 0).x + both.Load(0).x);"
    built = Files(shader(before, body), register_shifts=RegisterShifts(b=10, s=20, t=30, u=40))
    assert built.bindings == {
        "fixed": 2,
        "Block": 11,
        "linear_filter": 21,
        "both": 35,
        "o@count": (1, 7),
        "o": (1, 41),
        "picture": (3, 31),
    }
    assert [b.type for b in built.layout.bindings if b.name == "both"] == ["combined-image-sampler"]
    assert built.warnings == []


@pytest.mark.parametrize("shift", [0, 10])
def test_automatic_bindings_are_those_of_glslc(project, shift):
    before = """
        RWStructuredBuffer<uint> idle; StructuredBuffer<uint> a; uint loose;
        AppendStructuredBuffer<uint> o; cbuffer Block { uint b; };
        StructuredBuffer<uint> c : register(t1); RWBuffer<uint> d;
        """
    project.write("k.hlsl", text := shader(before, "o.Append(a[0] + loose + b + c[0] + d[0]);"))
    flags = ["-fauto-bind-uniforms", "-fhlsl-iomap", "-fuav-binding-base", str(shift)]
    glslc = [SHADERC.files()[0].parents[1] / "bin/glslc", "-fshader-stage=comp", *flags]
    subprocess.run([*glslc, "k.hlsl", "-o", "k.spv"], check=True)
    project.spec("executables: {k: k.spv}")
    project.build()
    theirs = {b["name"]: b["ordinal"] for b in project.export("k")["layout"]["bindings"]}
    ours = Files(text, flags=("auto-bind-uniforms",), register_shifts=RegisterShifts(u=shift))
    assert (ours.bindings, len(theirs)) == (theirs, 7)


REGISTERS = """
    cbuffer Block : register(b0) { uint count; };
    StructuredBuffer<uint> a : register(t0);
    RWStructuredBuffer<uint> b : register(u0);
    RWStructuredBuffer<uint> c : register(u1);
    StructuredBuffer<uint> d : register(t1);
    """


@pytest.mark.parametrize("dialect", [Dialect((1, 0), (1, 0)), Dialect()], ids=["1.0", "1.6"])
@pytest.mark.parametrize(
    ("body", "bindings"),
    [
        ("c[0] = 1;", {"c": 1}),
        ("c[0] = count;", {"Block": 0, "c": 1}),
        ("b[0] = d[0];", {"b": 0, "d": 1}),
        ("b[0] = 1;", {"b": 0, "c": 1}),
    ],
)
def test_an_unused_resource_gives_way_to_the_others_at_its_binding(dialect, body, bindings):
    built = Files(shader(REGISTERS, body), dialect)
    assert (built.bindings, built.warnings) == (bindings, [])


def test_used_registers_at_one_binding_name_the_shifts_that_part_them():
    (warning,) = Files(shader(REGISTERS, "b[0] = a[0];")).warnings
    assert (warning.message, warning.where.line) == ("'a' and 'b' are all at binding 0", 4)
    error = refusal(text := shader(REGISTERS, "b[0] = a[0] + count;"))
    assert "`register_shifts: {t: 16, u: 32}`" in error.hint
    parted = Files(text, register_shifts=RegisterShifts(t=16, u=32))
    assert parted.bindings == {"Block": 0, "a": 16, "d": 17, "b": 32, "c": 33}


MIXED = """
    struct Inner { float3 f; };
    struct Mixed {
      float a; float3 b; Inner c; float2x3 d; row_major float2x3 e; int f[3]; float2 g[2];
    };
    """


def test_offsets_are_those_in_the_layout_table_of_dxcs_manual():
    uniform = Files(shader(f"{OUT}{MIXED} ConstantBuffer<Mixed> u;", "o[0] = u.a;"))
    assert uniform.offsets("u") == [0, 4, 16, 32, 80, 112, 160]
    storage = Files(shader(f"{OUT}{MIXED} StructuredBuffer<Mixed> s;", "o[0] = s[0].a;"))
    assert storage.offsets("Mixed") == [0, 4, 16, 32, 64, 96, 112]
    assert "%_runtimearr_Mixed ArrayStride 128" in storage.assembly


def test_explicit_offsets_and_matrix_packing_are_kept():
    before = f"""{OUT}
        cbuffer Packed {{ float x : packoffset(c2.y); float y : packoffset(c0); }};
        #pragma pack_matrix(row_major)
        struct Rows {{ float2x4 rows; column_major float2x4 columns; float last; }};
        ConstantBuffer<Rows> r;
        """
    built = Files(shader(before, "o[0] = x + r.last;"))
    assert (built.offsets("Packed"), built.offsets("r")) == ([36, 0], [0, 32, 96])


def test_row_major_on_a_whole_block_or_struct_reaches_its_matrices():
    before = f"""{OUT} row_major cbuffer Block {{ float2x4 m; float last; }};
        struct In {{ float2x4 m; float last; }}; struct Out {{ row_major In inner; }};
        StructuredBuffer<Out> s;"""
    assert "RowMajor" not in Files(shader(before, "o[0] = last + s[0].inner.last;")).assembly


@pytest.mark.parametrize(
    ("declaration", "offset", "warning"),
    [
        ("struct P { uint n; float2 v; }; [[vk::push_constant]] P p;", 4, ""),
        ("[[vk::push_constant]] struct P { uint n; float2 v; } p;", 4, ""),
        ("[[vk::push_constant]] const struct { uint n; float2 v; } p;", 4, ""),
        ("struct P { uint n; [[vk::offset(12)]] float v; }; [[vk::push_constant]] P p;", 12, ""),
        ("struct P { uint n; float2 v; }; layout(push_constant) ConstantBuffer<P> p;", 8, ""),
        (
            "struct P { uint n; float2 v; }; [[vk::push_constant]] ConstantBuffer<P> p;",
            4,
            "'v' is at byte 4 as with DXC, not at 8 as with glslc",
        ),
    ],
)
def test_each_spelling_of_push_constants_gives_push_constants(declaration, offset, warning):
    built = Files(shader(OUT + declaration, "o[0] = p.n;"))
    assert [(c.name, c.offset) for c in built.layout.push_constants] == [("n", 0), ("v", offset)]
    assert (built.bindings, "".join(w.message for w in built.warnings)) == ({"o": 0}, warning)


@pytest.mark.parametrize(("name", "format"), [("rg16f", "Rg16f"), ("r11g11b10f", "R11fG11fB10f")])
def test_an_image_format_reaches_the_module(name, format):
    image = f'[[vk::binding(3), vk::image_format("{name}")]] RWTexture2D<float4> image;'
    built = Files(shader(image, "image[uint2(0, 0)] = 1;"))
    assert (built.bindings, built.warnings) == ({"image": 3}, [])
    assert f" 2 {format}\n" in built.assembly


def test_attributes_of_other_stages_and_of_unused_functions_are_passed_over():
    others = f"""{OUT}
        [[vk::ext_instruction(1)]] uint unused(uint x);
        [[vk::early_and_late_tests]] [[vk::location(0), vk::index(1)]]
        float4 pixel([[vk::builtin("HelperInvocation")]] bool helper : H) : SV_Target {{
          return helper ? o[0]++ : 0;
        }}
        """
    built = Files(shader(others, attributes='[shader("compute")] [RootSignature("")]'))
    assert (built.bindings, built.warnings) == ({"o": 0}, [])


def test_the_macros_that_guard_vulkan_attributes_are_defined():
    before = """
        #if defined(__spirv__) && __SHADER_TARGET_STAGE != __SHADER_STAGE_PIXEL
        [[vk::binding(__SPIRV_MINOR_VERSION__)]]
        #endif
        RWStructuredBuffer<uint> o;
        """
    assert Files(shader(before), Dialect((1, 1), (1, 3))).bindings == {"o": 3}


def test_pragma_once_is_honoured_and_lines_stay_right_after_it():
    headers = {"my lib/é.h": f"#pragma once\n{OUT}\n", "my lib/b.h": '#include "./é.h"\n\nBAD'}
    text = shader('#include "my lib/é.h"\n#include "my lib/b.h"', "o[0] = WORSE;")
    built = Files(text, headers=headers, defines=(("BAD", ""), ("WORSE", "1")))
    assert (built.bindings, built.warnings) == ({"o": 0}, [])
    in_header = refusal(text, headers=headers, defines=(("BAD", "static uint v = w;"),)).where
    in_source = refusal(text, headers=headers, defines=(("BAD", ""),)).where
    assert (str(in_header), str(in_source)) == ("my lib/b.h:3", "k.hlsl:4:8")


def test_pragma_once_in_a_comment_does_not_keep_a_header_from_being_read_twice():
    headers = {"each.h": "/* It has no\n#pragma once\n*/ RWStructuredBuffer<uint> NAME;"}
    before = "".join(f'#define NAME {name}\n#include "each.h"\n#undef NAME\n' for name in "op")
    assert Files(shader(before), headers=headers).bindings == {"o": 0, "p": 1}


def test_defines_are_not_applied_again_to_a_respelled_source():
    text = shader(f"#undef OLD\n{OUT} static uint OLD;", "o[0] = sqrt(o[1] << OLD);")
    built = Files(text, defines=(("OLD", "8"), ("sqrt(x)", "exp(sqrt(x))")))
    assert built.assembly.count(" Exp ") == 1


def test_a_global_const_that_dxc_takes_for_a_uniform_is_warned_of():
    text = shader(f"{OUT} const uint N = 4; [[vk::constant_id(0)]] const uint M = 2;", "o[M] = N;")
    (warning,) = Files(text).warnings
    assert (warning.message[:22], warning.hint) == (
        "'N' is a constant here",
        "write `static const`",
    )
    assert Files(text, flags=("no-warnings",)).warnings == []
    assert refusal(text, flags=("warnings-as-errors",)).message == warning.message


BYTES = f"{OUT} RWByteAddressBuffer bytes; struct Pair {{ uint a, b; }};"
IMPURE = f"""{OUT} static uint seed = 1;
    uint next() {{ return seed *= 3; }} uint draw() {{ uint v = next(); return v; }}
    bool fill(out uint v) {{ v = 1; return true; }}"""
COUNTING = f"""{OUT} struct Tally {{ uint n; uint add() {{ return n++; }}
    uint next() {{ return add(); }} }}; static Tally all; uint draw() {{ return all.next(); }}"""
MATRICES = f"{OUT} struct Pose {{ float3x3 turn; }}; StructuredBuffer<Pose> poses; float4x4 m;"
# A » stands before the token that the error points at.
REFUSED = [
    (shader(f"[[vk::»bindng(1)]] {OUT}"), "no [[vk::bindng]]", "did you mean 'vk::binding'?"),
    (shader(f"[[vk::»ext_decorate(23)]] {OUT}"), "no [[vk::ext_decorate]]", "DXC through"),
    (shader(f"{OUT} [[vk::»ext_extension(1)]] typedef uint T;"), "ext_extension", "DXC through"),
    (shader(f"{OUT} [[vk::push_constant]] uint »count;"), "is not a struct", "a member of one"),
    (shader(attributes="[[vk::»ext_capability(9)]]"), "ext_capability", "DXC through"),
    (shader(attributes="[[vk::»spvexecutionmode(1)]]"), "spvexecutionmode", "DXC through"),
    (shader(attributes="[»WaveSize(32)]"), "ignores [WaveSize]", "`subgroup_size: 32`"),
    (shader('[[vk::»image_format("r64ui")]] RWBuffer<uint> o;'), "no image format", "DXC through"),
    (shader(parameters='[[vk::»builtin("DeviceIndex")]] uint d : D'), "vk::builtin", "DXC through"),
    (shader(parameters="uint3 »id : SV_ThreadID"), "no input 'id'", "SV_GroupThreadID"),
    (
        shader("[[vk::»counter_binding(1 + 1)]] AppendStructuredBuffer<uint> o;", "o.Append(1);"),
        "needs one whole number",
        "[[vk::counter_binding(4)]]",
    ),
    (
        shader(f"{OUT} [[vk::constant_id(0)]] const uint N = 8;").replace("s(1,", "s(»N,"),
        "cannot take 'N' in [numthreads]",
        "`defines`",
    ),
    (
        shader("[[vk::constant_id(0)]] const int M = 8; static const int N = M;", "").replace(
            "s(1,", "s(»N,"
        ),
        "cannot take 'N' in [numthreads]",
        "`defines`",
    ),
    (
        shader(
            f"{OUT}\nvoid add(RWStructuredBuffer<uint> b) {{ b.»IncrementCounter(); }}", "add(o);"
        ),
        "loses the counter",
        "on the global buffer",
    ),
    (shader(body="o[0] = o[1] > 0 && o[2]»++ > 0;"), "every operand of &&", "use an `if`"),
    (shader(IMPURE, "o[0] = o[1] ? 0 : 1 + »draw();"), "every operand of ?:", "use an `if`"),
    (shader(IMPURE, "uint v; o[0] = o[1] || »fill(v);"), "every operand of ||", "use an `if`"),
    (shader(body="float n; o[0] = o[1] ? »modf(o[2], n) : n;"), "every operand of ?:", "an `if`"),
    (shader(COUNTING, "Tally t; o[0] = o[1] ? t.»next() : 0;"), "every operand of ?:", "an `if`"),
    (
        shader(
            f"{BYTES} struct S {{ void Store(uint a, uint b) {{}} }};\n"
            "uint f() { bytes.Store(0, 1); return 1; }",
            "o[0] = o[1] ? »f() : 0;",
        ),
        "every operand of ?:",
        "use an `if`",
    ),
    (
        shader(f"{OUT} uint f(uint i = 1); uint f(uint i) {{ return o[i]++; }}", "o[0] && »f();"),
        "every operand of &&",
        "use an `if`",
    ),
    (shader(COUNTING, "o[0] = o[1] ? »draw() : 0;"), "every operand of ?:", "use an `if`"),
    (shader(f"{OUT} cbuffer C {{ static const uint »K = 3; }}"), "from the buffer", "outside 'C'"),
    (shader(body="float s, c; sincos(o[0]»++, s, c);"), "sincos twice", "in a variable"),
    (shader(f"{BYTES}\nstruct Triple : »Pair {{ uint c; }};"), "members of 'Pair'", "first member"),
    (shader(MATRICES, "o[0] = (transpose(m) »* mul(m, m))._12;"), "matrix product", "mul(a, b)"),
    (shader(BYTES, "Pair p = {1, 2}; bytes.»Store(0, p);"), "only a scalar or a vector", "address"),
    (shader(body="uint i = 0; o[i++] »*= 0.5;"), "round the right side of *=", "a = a * b"),
    (
        shader(f"{OUT} static int n; float f() {{ n++; return 1; }}", "n »+= f();"),
        "round the right side of +=",
        "on a line before",
    ),
    (shader(MATRICES, "o[0] = (poses[0].turn »* (float3x3)m)._12;"), "matrix product", "mul(a, b)"),
    (shader(MATRICES, "float4x4 n = m; n »*= m;"), "matrix product", "mul(a, b)"),
    (shader(body="o[0] = »select(o[1], 1, 2);"), "no matching overloaded", "DXC through"),
]


@pytest.mark.parametrize(("marked", "message", "hint"), REFUSED, ids=[each[1] for each in REFUSED])
def test_what_glslang_would_misread_is_refused_at_its_place(marked, message, hint):
    error, before = refusal(marked.replace("»", "")), marked.partition("»")[0].split("\n")
    assert message in error.message
    assert hint in error.hint
    assert str(error.where) == f"k.hlsl:{len(before)}:{len(before[-1]) + 1}"


def test_scaling_a_matrix_and_multiplying_its_rows_are_not_refused():
    body = "float4x4 n = 2 * m * m._11; { float m = 3; o[0] = (n * m)[0].x * (n[0] * n[1]).y; }"
    assert "OpMatrixTimesScalar" in Files(shader(MATRICES, body)).assembly


@pytest.mark.parametrize(
    "before",
    [
        "uint f(uint i) { static const uint K[2] = {3, 4}; return K[i]; }",
        "void g(inout uint a) { a *= 2; } uint f(uint i) { uint v[1] = {i}; g(v[0]); return i; }",
        "uint f(uint i) { float s, c; sincos(i, s, c); return s; }",
        "struct S { uint n; void g() { n = 1; } }; uint f(uint i) { S s; s.g(); return s.n; }",
        "void f(uint i, out uint v) { v = i; } void f() { o[2] = 1; } uint f(uint i) { return i; }",
        "struct S { void f(uint i) { o[i] = 1; } }; uint f(uint i) { return i; }",
        "uint f(uint i) { uint v; bool b = i > 9 ? false : i < 3; v = b; return v; }",
        "uint f(uint n) { for (uint i = 0; i < n; i++) if (i) n--; else { i++; } return n; }",
    ],
)
def test_a_function_that_writes_only_its_own_variables_may_be_a_later_operand(before):
    assert Files(shader(OUT + before, "o[0] = o[1] ? f(o[1]) : 0;")).warnings == []


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("float2x2 w; struct S { float w; float2 f(float2 v) { return w * v; } };", "S s; s.f(1);"),
        ("float2x2 mul(float a, float b, float c);", "float2 v = 1; v = mul(v, v) * v;"),
        ("[[vk::constant_id(0)]] const int N = 4;", "const int N = 2; const int K = N; int a[K];"),
        ("", "o[0] = (int2(1, 1) << (vector<int, 2>)o[1]).y;"),
        ('static float q <string name = "q";>;', ""),
        (
            "void f(RWStructuredBuffer<uint> b, int i) { b[i] = 1; }"
            "void f(RWStructuredBuffer<uint> b) { f(b, 1); }",
            "f(o);",
        ),
    ],
)
def test_shadowed_names_overloads_and_rare_spellings_build(before, body):
    assert Files(shader(OUT + before, body)).warnings == []


def test_a_const_that_is_computed_from_a_specialisation_constant_is_no_uniform():
    before = f"{OUT} [[vk::constant_id(0)]] const uint N = 4; const uint M = 2 * N;"
    assert Files(shader(before, "o[0] = M;")).bindings == {"o": 0}


def test_invalid_code_from_glslang_is_not_called_an_internal_error():
    error = refusal(
        shader(body="o[0] = QuadReadLaneAt(o[1], o[2]);"), dialect=Dialect((1, 1), (1, 3))
    )
    assert error.message.startswith("glslang cannot translate this HLSL: ")
    assert "DXC through `generate`" in error.hint


def test_a_missing_entry_point_is_an_error_even_without_warnings():
    error = refusal(shader(), entry_point="other", flags=("no-warnings",))
    assert error.message == "the source has no function 'other'"


def test_a_source_with_any_token_missing_builds_or_is_a_compile_error():
    sources = [marked.replace("»", "") for marked, _, _ in REFUSED if "constant_id" not in marked]
    rng, outcomes = random.Random(0), set()
    for _ in range(150):
        tokens = re.findall(r"\w+|\S", rng.choice(sources).replace("::", "§"))
        del tokens[(at := rng.randrange(len(tokens))) : at + rng.choice([1, 1, 2, 99])]
        try:
            Files(" ".join(tokens).replace("§", "::"))
            outcomes.add("built")
        except CompileError:
            outcomes.add("refused")
    assert outcomes == {"built", "refused"}


def test_the_spec_gives_register_shifts_to_each_variant(project):
    project.write("k.hlsl", shader(REGISTERS, "b[0] = a[0];"))
    project.spec("""
        defaults: {source: k.hlsl, register_shifts: {t: 8, u: 4}}
        executables: {k: {defines: {A: 1}}, other: {register_shifts: {b: 2, t: 4}}}
        """)
    assert project.build().err == ""
    ordinals = {
        name: {b["name"]: b["ordinal"] for b in project.export(name)["layout"]["bindings"]}
        for name in ("k", "other")
    }
    assert ordinals["k"] == {"Block": 0, "b": 4, "c": 5, "a": 8, "d": 9}
    assert ordinals["other"] == {"b": 0, "c": 1, "Block": 2, "a": 4, "d": 5}
