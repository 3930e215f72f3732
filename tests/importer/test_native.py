"""Commands of slangc and dxc become sources that halbuild compiles, if the kernels are the same."""

import shlex

import pytest

from halbuild.frontends.slang.rewrite import with_users_names
from halbuild.frontends.spirv import reflected
from halbuild.model.source import RegisterShifts
from halbuild.spirv.binary import Binary, version_of
from halbuild.toolchain.slang import SlangRequest, compile_slang

SLANG = """
import scale;
struct Cell { float a; float3 b; float2x3 m; };
StructuredBuffer<Cell> x : register(t0);
RWStructuredBuffer<float> y : register(u0);
[shader("compute")] [numthreads(N, 1, 1)]
void run<let N : int>(uint i : SV_DispatchThreadID, uniform float a, uniform float3 b) {
    y[i] = scaled(x[i].m[1][2]) * a + b.z;
}
"""
HLSL = """
StructuredBuffer<float> x : register(t0);
RWStructuredBuffer<float> y : register(u0);
[numthreads(SIZE, 1, 1)] void CSMain(uint3 i : SV_DispatchThreadID) { y[i.x] = x[i.x]; }
"""
SLANGC = "slangc k.slang -Ilib -DSCALE=3 -entry run -specialize 8 -o k.spv"
DXC = "dxc -spirv -T cs_6_0 -E CSMain -DSIZE=8 k.hlsl -Fo k.spv"


@pytest.fixture(autouse=True)
def sources(project):
    project.write("k.slang", SLANG)
    project.write("lib/scale.slang", "public float scaled(float v) { return SCALE * v; }")
    project.write("k.hlsl", HLSL)


@pytest.mark.parametrize(
    "options",
    [
        "-fvk-u-shift 4 all -fvk-t-shift 2 all -matrix-layout-column-major -profile spirv_1_4",
        "-fvk-u-shift 1 all -fvk-use-scalar-layout -matrix-layout-row-major -fp-mode precise",
    ],
)
def test_the_spec_of_a_slangc_command_builds_the_kernel_that_its_options_give(
    importer, project, options
):
    options = f"-target spirv -O0 -fvk-use-entrypoint-name -preserve-params {options}"
    (variant,) = importer.variants(f"{SLANGC} {options}")
    assert variant.source.generator is None
    assert "halbuild[slang]" in importer.warnings
    assert importer.warnings.count("warning:") == 1
    project.build("m.yaml")
    request = SlangRequest(
        "k.slang", tuple(shlex.split(options)), (("SCALE", "3"),), ("lib",), ("run<8>",)
    )
    files = {path: (project / path).read_bytes() for path in ("k.slang", "lib/scale.slang")}
    theirs, ours = compile_slang(request, files.get).code, project.binary("k")
    assert reflected(ours).interface == reflected(theirs).interface
    assert ours == with_users_names(Binary.parse(theirs)).encode()


def test_slangcs_commands_share_a_matrix_and_warn_of_the_entry_points_name(importer, project):
    line = "slangc k.slang -Ilib -DSCALE={0} -entry run -specialize {0} -g1 -o k_{0}.spv\n"
    variants = importer.variants("".join(map(line.format, (2, 4, 8, 16))))
    assert [v.source.entry_point for v in variants] == [f"run<{n}>" for n in (2, 4, 8, 16)]
    assert {v.optimize for v in variants} == {"performance"}
    assert "debug_level: 2" in (project / "m.yaml").read_text()
    assert "slangc calls a module's only one 'main'" in importer.warnings


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-capability spirv_1_3",
        "-capability spirv_1_6",
        "-profile glsl_450",
        "-profile glsl_460+spirv_1_4",
        *(f"-profile sm_6_{minor}" for minor in (2, 3, 7, 8)),
    ],
)
def test_the_target_has_the_version_of_spirv_that_slangc_writes(importer, options):
    (variant,) = importer.variants(f"slangc k.hlsl -DSIZE=4 {options} -o k.spv")
    words = ("-target", "spirv", "-O0", *options.split())
    result = compile_slang(SlangRequest("k", words, (("SIZE", "4"),)), {"k": HLSL.encode()}.get)
    assert variant.target.options.spirv.endswith("{}.{}".format(*version_of(result.code)))


def test_slangc_without_an_entry_point_exports_all_and_can_compile_hlsl(importer):
    (variant,) = importer.variants("slangc k.hlsl -DSIZE=4 -o k.spv")
    assert (variant.source.language, variant.source.entry_point) == ("slang", None)


def test_the_spec_of_a_dxc_command_builds_without_dxc(importer, project):
    (variant,) = importer.variants(f"{DXC} -fvk-u-shift 8 0 -fspv-target-env=vulkan1.2 -Od -WX")
    assert variant.source.register_shifts == RegisterShifts(u=8)
    assert (variant.optimize, variant.source.flags) == ("none", ("warnings-as-errors",))
    assert "--keep-compilers" in importer.warnings
    project.build("m.yaml")
    export = project.export("k")
    assert [binding["ordinal"] for binding in export["layout"]["bindings"]] == [0, 8]
    assert (export["entry_point"], export["workgroup_size"]) == ("CSMain", [8, 1, 1])


@pytest.mark.parametrize(
    ("line", "added", "reason"),
    [
        (f"{SLANGC} -emit-spirv-via-glsl", "", "no equivalent of '-emit-spirv-via-glsl'"),
        (f"{SLANGC} -capability vk_mem_model", "", "no equivalent of '-capability'"),
        (f"{SLANGC} -entry other", "", "several entry points"),
        (f"{SLANGC} -fvk-t-shift 0 all", "", "no equivalent of '-fvk-t-shift 0'"),
        (f"{DXC} -fvk-use-dx-layout", "", "no equivalent of '-fvk-use-dx-layout'"),
        (f"{DXC} -fvk-u-shift 1 0", "RWBuffer<int> z : register(u0, space1);", "for one set"),
        (DXC, "template<typename T> T same(T v) { return v; }", "HLSL refuses k.hlsl:4"),
        (DXC, "const float SCALE = 2;", "DXC would take it for a uniform"),
        (f"{SLANGC} -matrix-layout-row-major -matrix-layout-column-major", "", "both matrix"),
        (f"{SLANGC} -lang hlsl", "", "no equivalent of '-lang hlsl'"),
        ("slangc k.slang -specialize float -o k.spv", "", "'-specialize' is not for an entry"),
        (DXC, "#if __HLSL_VERSION >= 2021\n#endif", "the source tests __HLSL_VERSION"),
    ],
)
def test_a_command_keeps_its_compiler_where_halbuild_would_differ(
    importer, project, line, added, reason
):
    project.write("k.hlsl", HLSL + added)
    (variant,) = importer.variants(line)
    assert variant.source.generator.arguments[0] == line.split()[0]
    assert reason in importer.warnings


@pytest.mark.parametrize(
    ("value", "options", "needs_dxc"),
    [
        ("n < 4 && x[n] > 0", "", True),
        ("n > 3 || load(n) > 0", "", True),
        ("n ? 8 / n : 0", "", True),
        ("n < 4 ? 0 : x.Load(n)", "", True),
        ("n < 4 ? WaveActiveSum(n) : 0", "-HV 2021", True),
        ("n < 4 && x[n] > 0", "-HV 2018", False),
        ("x[n] > 0 && n % 2 == 0 ? max(float(n), 1) / v : -v", "", False),
    ],
)
def test_dxc_stays_where_an_operator_guards_its_later_operand(
    importer, project, value, options, needs_dxc
):
    text = HLSL.replace("y[i.x] = x[i.x];", f"uint n = i.x; float v = x[0]; y[n] = {value};")
    load = "float load(uint n) { return x[n]; } [numthreads"
    project.write("k.hlsl", text.replace("[numthreads", load))
    (variant,) = importer.variants(f"{DXC} {options}")
    assert bool(variant.source.generator) == needs_dxc
    assert ("k.hlsl:3: glslang evaluates every operand" in importer.warnings) == needs_dxc


def test_dxc_stays_where_halbuild_would_include_another_header(importer, project):
    """DXC looks beside every enclosing file before it tries -I."""
    project.write("k.hlsl", f'#include "sub/outer.h"\n{HLSL}')
    project.write("sub/outer.h", '#include "inner.h"')
    project.write("inner.h", "#define WIDTH 1")
    project.write("lib/inner.h", "#define WIDTH 2")
    (variant,) = importer.variants(f"{DXC} -Ilib")
    assert variant.source.generator
    assert "would not find the same 'inner.h'" in importer.warnings
