"""What a new user types first, and what they are told."""

import pytest
from project import kernel

HLSL = """
    struct Push { float gain; };
    RWStructuredBuffer<float> y : register(u0);
    [[vk::push_constant]] Push push;
    [numthreads(64, 1, 1)] void main(uint3 i : SV_DispatchThreadID) { y[i.x] *= push.gain; }
    """


@pytest.fixture
def simple(project):
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}")
    return project


def test_an_empty_folder_points_to_init(project):
    error = project.error(status=2)
    assert "there is no spec at halbuild.yaml" in error
    assert "`halbuild init`" in error


def test_a_spec_with_another_name_is_offered(project):
    project.write("k.yaml", "{}")
    project.write("k.tuned.yaml", "{}")
    assert "give a spec's path, such as k.yaml;" in project.error(status=2)


def test_a_spec_is_no_package(simple):
    assert "build this spec" in simple.run("inspect", "halbuild.yaml").err


def test_missing_headers_are_the_only_errors_that_they_cause(simple):
    before = '#include "one.glsl"\n#include "two.glsl"'
    simple.write("k.comp", kernel("y[i] = ONE + two(x[i]);", before=before))
    error = simple.error()
    assert error.count("error:") == 2
    assert "name: one.glsl" in error and "name: two.glsl" in error


def test_flags_may_stand_between_specs(simple):
    simple.write("b.yaml", "{targets: [vulkan-spirv], executables: {k: k.comp}}")
    assert {"package:m", "package:b"} <= set(simple.build("halbuild.yaml", "-k", "b.yaml").ran)


def test_a_misspelt_flag_shows_the_usage_of_its_command(simple):
    error = simple.error("--keepgoing", status=2)
    assert "usage: halbuild build" in error
    assert "--keepgoing" in error


def test_a_timeout_that_means_never_and_a_list_that_ends_in_a_comma(simple):
    assert simple.build("--timeout", "999999999", "--target-backends", "vulkan-spirv,").ok


def test_a_wrong_type_in_defines_is_one_error_that_mentions_them(project):
    project.write("k.comp", kernel(before="layout(binding = 2) buffer Z { T z[]; };"))
    project.spec(
        'executables: {"k_{t}": {source: k.comp, defines: {T: "{t}"}, matrix: {t: [f32, i32]}}}'
    )
    error = project.error("-k")
    assert error.count("`defines`") == 1
    assert "in 2 variants" in error


def test_hlsl_in_a_comp_file_and_push_constants_as_dxc_takes_them(simple):
    simple.write("k.comp", HLSL)
    assert "set `language: hlsl`" in simple.error()
    simple.spec("executables: {k: {source: k.comp, language: hlsl}}")
    simple.build()
    assert simple.export("k")["layout"]["constant_count"] == 1


def test_the_native_cpu_is_called_host(simple):
    simple.spec("executables: {k: k.comp}", "{cpu: {backend: llvm-cpu, cpu: native}}")
    assert "`host` is this machine's" in simple.error(status=2)


def test_a_no_break_space_pasted_from_a_web_page_is_named(simple):
    simple.edit("k.comp", "y[i] *= ", "/* é */ y[i] *=\N{NO-BREAK SPACE}")
    assert "k.comp:10:18: error: U+00A0 NO-BREAK SPACE may stand only" in simple.error()
    simple.edit("halbuild.yaml", "module: ", "module:\N{NO-BREAK SPACE}")
    assert "line 2 has a no-break space" in simple.error(status=2)
