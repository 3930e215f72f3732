"""What a checked kernel may do, what it may not, and what the error then says."""

import json
import re

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import KernelError

HEAD = """#version 460
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_null_initializer : require
#extension GL_EXT_debug_printf : require
layout(local_size_x = 8, local_size_y = 5) in;
layout(binding = 0) coherent buffer X { uint x[]; };
layout(binding = 1) coherent buffer Y { uint y[]; };
layout(buffer_reference) buffer Words { uint at[]; };
#define t gl_LocalInvocationIndex
#define g gl_WorkGroupID.x
#define i (g * 40 + t)
#define RELAXED gl_ScopeDevice, 0, 0
"""
TILE = "shared uint s[40];"
LAST_SUMS = """
if (t == 0) {{ x[g] = 7; {} if (atomicAdd(y[0], 1) == 2) y[1] = x[0] + x[1] + x[2]; }}"""

# Each kernel is its declarations and its body, which go on lines 16 and 17. There are three
# workgroups of 40 invocations, and 120 words in each buffer.
RIGHT = {
    "early_return": (TILE, "if (t > 20) return; s[t] = t; barrier(); y[i] = s[20 - t];"),
    "return_on_the_longer_side": (
        "", "if (t < 9) barrier(); else { y[i] = x[i] * x[i] + t; return; } y[i] = 1;"
    ),
    "return_in_a_loop": ("", "for (uint k = 0; ; k++) { if (k > t) return; barrier(); }"),
    "return_after_a_break": (
        "", "switch (g) { case 0: if (t < 9) { barrier(); break; } return; } y[i] = 1;"
    ),
    "return_in_a_later_case": (
        TILE,
        "uint k = 1; switch (t / 10) { case 0: k = 2; case 1: s[t] = k; barrier(); break; "
        "case 2: s[t] = 3; return; default: return; } y[i] = s[t + 10];",
    ),
    "barrier_in_the_default_case": (
        "", "switch (t / 20) { case 0: return; default: barrier(); } y[i] = 1;"
    ),
    "return_from_the_last_call": ("void f() { if (t > 20) return; barrier(); y[i] = 1; }", "f();"),
    "subgroup_barrier": (TILE, "s[t] = t; subgroupBarrier(); y[i] = s[t ^ 7];"),
    "barrier_orders_buffers": ("", "x[i] = t; barrier(); y[i] = x[g * 40 + 39 - t];"),
    "same_value": (TILE, "s[0] = 5; y[0] = 1; barrier(); x[i] = s[0];"),
    "last_workgroup_sums": ("", LAST_SUMS.format("memoryBarrierBuffer();")),
    "last_workgroup_sums_together": (
        "shared bool last;",
        "x[i] = t; memoryBarrierBuffer(); barrier(); if (t == 0) last = atomicAdd(y[0], 1) == 2;"
        "barrier(); if (last) y[t + 1] = x[t] + x[t + 40];",
    ),
    "last_invocation_sums": (
        f"{TILE} shared uint n = {{}};",
        "s[t] = t; memoryBarrierShared(); if (atomicAdd(n, 1) == 39) y[g] = s[0] + s[17];",
    ),
    "atomic_loads_and_stores": (
        "", "atomicStore(x[0], i, RELAXED); y[i] = atomicLoad(x[0], RELAXED); atomicAdd(x[0], 1);"
    ),
    "neighbouring_bytes": (
        "layout(binding = 1) buffer B { uint8_t b[]; };", "b[i] = uint8_t(t); x[i] = y[30 + g];"
    ),
    "part_of_a_vector": (
        "shared uvec4 v[40];", "v[t].xy = uvec2(t); barrier(); uvec2 w = v[39 - t].xy; y[i] = w.y;"
    ),
    "unchosen_variable": (
        "shared uvec2 carry;",
        "uvec2 v = uvec2(t); v = x[0] == 0 ? v : carry; if (t == 0) carry = v;"
        "y[i] = (t == 0 ? carry : v).x;",
    ),
    "unchosen_bool": ("shared bool done;", "y[i] = uint(x[0] == 0 ? true : done);"),
    "guarded_index": ("", "uint a[3] = {1, 2, 3}; y[i] = t < 3 ? a[t] : 0;"),
}  # fmt: skip

ONE, OTHER = r"invocation \(\d, \d, 0\) of workgroup \(\d, 0, 0\)", r"at \w+\.comp:17"
WRONG = {
    "past_the_end": (
        "", "y[i + 1] = 1;",
        r"out of bounds in 'past_the_end': invocation \(7, 4, 0\) of workgroup \(2, 0, 0\) uses "
        "index 120 of y, whose length is 120",
    ),
    "negative": ("", "y[int(i) - 1] = 1;", "index -1 of y,"),
    "null_address": (
        "", "Words(packUint2x32(uvec2(x[0], x[1]))).at[i] = 1;",
        r"out of bounds .* writes Words.at\[\] at the address 0x0, which is in no buffer",
    ),
    "unused_load": ("", "uint unused = x[i + 1];", "index 120 of x,"),
    "half_an_element": (
        "layout(binding = 1) buffer W { uint w[][7]; };", "w[17][t % 7] = 0;",
        r"out of bounds .* writes w\[17\]\[1\], from byte 480 on, and the buffer has 480 bytes",
    ),
    "short_local": ("", "uint a[2] = {1, 2}; y[i] = a[t];", "index 2 of a, whose length is 2"),
    "long_local": ("", "uint a[9]; a[t] = 1; y[i] = a[0];", "index 9 of a, whose length is 9"),
    "table": ("", "const uint a[5] = {1, 2, 3, 4, 5}; y[i] = a[t];", "index 5 of an array or"),
    "parameter": (
        "uint f(uint row[6]) { return row[t]; }", "uint a[6]; a[g] = 1; y[i] = f(a);",
        "index 6 of row, whose length is 6",
    ),
    "chosen_variable": (
        "shared uint carry;", "y[i] = t == 21 ? carry : 0;",
        r"uninitialised .* invocation \(5, 2, 0\) .* reads carry",
    ),
    "constant_argument": (
        "uint f(int k) { uint a[5] = {1, 2, 3, 4, 5}; return a[k]; }", "y[i] = f(5);",
        r"(?s):16: .*index 5 of a, .*reached from constant_argument.comp:17",
    ),
    "inner_dimension": (
        "struct S { uint a[4], b; }; shared S m[40];", "m[t].a[t % 5] = 1;",
        r"index 4 of m\[\]\.a, whose length is 4",
    ),
    "component": ("", "y[i] = (uvec2(t, g) + 1)[t];", "index 2 of an array or a vector"),
    "between_workgroups": (
        "", "y[t] = g;",
        r"race .* of workgroup \(1, 0, 0\) writes y\[0\], and .* \(0, 0, 0\) writes y\[0\] at",
    ),
    "within_a_gang": ("", "y[g] = t;", rf"race .*{ONE} writes y\[0\], and {ONE} writes .* {OTHER}"),
    "after_equal_writes": ("", "y[g] = 0; if (t == 39) y[g] = 5;", r"race .* writes y\[0\]"),
    "read_before_write": (
        "shared uint m[5][8];", "m[t / 8][t % 8] = t; y[i] = m[4][3];",
        r"race .* writes m\[4\]\[3\], and .* reads m\[4\]\[3\]",
    ),
    "one_of_many_readers": ("", "y[i] = x[g]; if (t == 39) x[g] = 1;", r"race .* writes x\[0\]"),
    "other_subgroup": (TILE, "s[t] = t; subgroupBarrier(); y[i] = s[t % 8];", "race"),
    "reader_in_another_subgroup": (
        "", "if (t == 0 || t > 31) y[i] = x[g]; subgroupBarrier(); if (t == 39) x[g] = 1;",
        r"race .* invocation \(0, 0, 0\) of workgroup \(0, 0, 0\) reads x\[0\]",
    ),
    "no_fence": ("", LAST_SUMS.format("").strip(), r"race .* reads x\[0\]"),
    "fence_for_the_workgroup": ("", LAST_SUMS.format("groupMemoryBarrier();").strip(), "race"),
    "no_atomic": ("", "x[i] = 1; memoryBarrier(); y[i] = x[t];", "race"),
    "atomic_and_plain": ("", "atomicAdd(x[0], 1); y[i] = x[0];", r"race .* atomically writes x"),
    "byte_in_a_word": (
        "layout(binding = 1) buffer B { uint8_t b[]; };", "b[i] = uint8_t(t); x[i] = y[i];", "race"
    ),
    "left_by_another_workgroup": (
        TILE, "if (g == 0) s[t] = t; barrier(); y[i] = s[t];",
        r"uninitialised .* of workgroup \(1, 0, 0\) reads s\[0\], which nothing has written",
    ),
    "barrier_on_each_side": ("", "if (t < 32) { y[i] = 1; barrier(); } else barrier();", "barrier"),
    "barrier_in_the_last_branch": ("", "if (t < 32) { barrier(); y[i] = 1; }", "barrier"),
    "barrier_in_one_case": (
        "", "switch (t / 20) { case 0: barrier(); break; case 1: y[i] = 2; } y[i] = 1;", "barrier"
    ),
    "barrier_in_two_cases": (
        "", "switch (t / 20) { case 0: barrier(); break; case 1: barrier(); return; }", "barrier"
    ),
    "return_from_an_earlier_call": (
        "void f() { if (t > 20) return; barrier(); }", "f(); y[i] = 1;", "barrier"
    ),
    "return_from_a_call_in_a_loop": (
        "void f() { if (t > 20) return; barrier(); }", "do f(); while (x[0] == 1);", "barrier"
    ),
    "barrier_in_one_gang": (
        "", "if (t != 3) barrier(); y[i] = 1;",
        r"barrier .* invocation \(3, 0, 0\) of workgroup \(0, 0, 0\) has neither come nor returned",
    ),
}  # fmt: skip

OTHERS = {
    "shift": ("", "y[i] = x[i] + 1;"),
    "by_address": ("", "Words(packUint2x32(uvec2(x[0], x[1]))).at[i / x[2]] = t;"),
    "descriptors": ("layout(binding = 2) buffer P { uint w[]; } p[2];", "p[x[0]].w[i] = 1;"),
    "first_half": ("", "if (i < 60) y[i] = x[i];"),
    "count": ("", "atomicAdd(y[x[i]], 1);"),
    "prints": (
        "",
        'if (i == 41) debugPrintfEXT("%d %u %#x %5.2f %v2f %lu %llu %ul %hd %#o 100%% é\\n", '
        "-int(t), i, 255, 0.5, vec2(1, t), 1ul << 40, 2ul, 3ul, int16_t(-4), 8);"
        ' if (i == 42) debugPrintfEXT("plain"); y[i + x[0]] = 1;',
    ),
}
WORDS = {"dtype": "u32", "shape": [120]}


def function(*dispatches, transients=()):
    return {
        "inputs": {"a": WORDS},
        "outputs": {"b": WORDS},
        "transients": dict.fromkeys(transients, WORDS),
        "dispatches": [
            {"export": export, "bindings": list(bindings), "workgroups": [3]}
            for export, bindings in dispatches
        ],
    }


FUNCTIONS = {
    "whole": function(("shift", "ap"), ("shift", "pb"), transients="p"),
    "half": function(("first_half", "ap"), ("shift", "pb"), transients="p"),
    "half_in_a_used_place": function(
        ("shift", "ap"), ("shift", "pq"), ("first_half", "qr"), ("shift", "rb"), transients="pqr"
    ),
}


@pytest.fixture(scope="module")
def package(build_package):
    sources = {
        f"{name}.comp": f"{HEAD}{declarations}\nvoid main() {{ {body} }}\n"
        for name, (declarations, body, *_) in (RIGHT | WRONG | OTHERS).items()
    }
    for name in ("shift", "first_half"):
        sources[f"{name}.comp"] = (
            sources[f"{name}.comp"]
            .replace("coherent buffer X", "readonly buffer X")
            .replace("coherent buffer Y", "writeonly buffer Y")
        )
    spec = {
        "targets": {
            "host": {"backend": "llvm-cpu", "cpu": "host", "checked": True},
            "baseline": {"backend": "llvm-cpu", "checked": True},
        },
        "executables": {name.removesuffix(".comp"): name for name in sources},
        "functions": FUNCTIONS,
    }
    return build_package({"k.yaml": json.dumps(spec), **sources})


@pytest.fixture(scope="module", params=["host", "baseline"])
def module(package, request):
    return runtime.load(package, target=request.param)


def words(*first):
    return np.array([*first, *[0] * (120 - len(first))], np.uint32)


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_kernel_raises_no_alarm(module, name):
    module.dispatch(name, 3, [words(), words()])


@pytest.mark.parametrize("name", WRONG)
def test_a_mistake_is_named_and_nothing_outside_the_bindings_is_written(module, name):
    memory = np.zeros((5, 120), np.uint32)
    with pytest.raises(KernelError, match=WRONG[name][2]) as caught:
        module.dispatch(name, 3, [memory[1], memory[3]])
    assert re.match(rf"{name}\.comp:1[67]: error: ", str(caught.value))
    assert not memory[::2].any()
    assert (module.whole(words()) == 2).all()


def test_returns_still_count_once_the_optimiser_has_made_breaks_of_them(build_package):
    bodies = {
        "early": "if (t > 20) return; GroupMemoryBarrierWithGroupSync(); y[t] = 1;",
        "in_loops": "for (uint n = 0; n <= y[40]; n++) for (uint k = 0; k < 9 + y[40]; k++) "
        "{ if (k > t) return; GroupMemoryBarrierWithGroupSync(); } y[t] = 1;",
        "last_branch": "if (y[40]) return; if (t < 9) GroupMemoryBarrierWithGroupSync();",
        "last_loop": "for (uint k = t; k < 50; k += 40) "
        "{ if (y[40]) return; GroupMemoryBarrierWithGroupSync(); }",
    }
    head = "RWStructuredBuffer<uint> y;\n[numthreads(40, 1, 1)] void main(uint t : SV_GroupIndex)"
    spec = {
        "targets": {"debug": {"backend": "llvm-cpu", "checked": True}},
        "executables": {name: f"{name}.hlsl" for name in bodies},
    }
    sources = {f"{name}.hlsl": f"{head} {{ {body} }}" for name, body in bodies.items()}
    module = runtime.load(build_package({"k.yaml": json.dumps(spec), **sources}))
    for name, survivors in ("early", 21), ("in_loops", 32):
        module.dispatch(name, 1, [y := words()])
        assert y.sum() == survivors
    for name in "last_branch", "last_loop":
        with pytest.raises(KernelError, match=f"{name}.hlsl:2: error: divergent barrier"):
            module.dispatch(name, 1, [words()])


def test_a_race_through_two_bindings_of_one_buffer_is_found(module):
    buffer = module.device.zeros(124, np.uint32)
    module.dispatch("shift", 3, [buffer[:120], buffer[:120]])
    with pytest.raises(KernelError, match=r"race .* writes y\[0\], and .* reads x\[4\]"):
        module.dispatch("shift", 3, [buffer[:120], buffer[4:]])


def test_a_buffer_that_is_reached_by_its_address_is_checked(module):
    def run(buffer, divisor):
        module.dispatch("by_address", 3, [words(*divmod(buffer.address, 2**32)[::-1], divisor)] * 2)

    run(whole := module.device.zeros(120, np.uint32), 1)
    assert (whole.numpy() == np.arange(120) % 40).all()
    with pytest.raises(KernelError, match="race"):
        run(whole, 2)
    with pytest.raises(KernelError, match="out of bounds"):
        run(module.device.zeros(119, np.uint32), 1)


def test_each_buffer_of_an_array_has_its_own_bounds(module):
    both = module.device.zeros(236, np.uint32)

    def run(which):
        module.dispatch("descriptors", 3, [words(which), words(), [both[:116], both[116:]]])

    run(1)
    with pytest.raises(KernelError, match=r"index 116 of p\[\]\.w, whose length is 116"):
        run(0)
    with pytest.raises(KernelError, match="index 2 of p, whose length is 2"):
        run(2)


@pytest.mark.parametrize("name", ["half", "half_in_a_used_place"])
def test_reading_a_part_of_a_transient_that_nothing_wrote_is_an_error(module, name):
    for _ in range(2):
        with pytest.raises(KernelError, match=r"shift.comp:17: .*uninitialised .* reads x\[60\]"):
            module.functions[name](words())


def test_messages_are_printed_even_if_the_kernel_then_fails(module, capsys):
    expected = "-1 41 0xff  0.50 1.000000, 1.000000 1099511627776 2 3 -4 010 100% é\nplain\n"
    module.dispatch("prints", 3, [words(), words()])
    assert capsys.readouterr().out == expected
    with pytest.raises(KernelError, match="out of bounds"):
        module.dispatch("prints", 3, [words(1), words()])
    assert capsys.readouterr().out == expected
