#version 460
// Instructions that glslang no longer chooses, or never did, but other compilers do.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 24) in;
#include "harness.glsl"

spirv_instruction(id = 138) int signed_remainder(int a, int b);
spirv_instruction(id = 83) vec2 copy_object(vec2 x);
spirv_instruction(id = 63) void copy_memory(spirv_by_reference uint to[3], spirv_by_reference uint from[3]);
spirv_instruction(id = 232) uint increment(spirv_by_reference uint cell, int scope, int semantics);
spirv_instruction(id = 233) uint decrement(spirv_by_reference uint cell, int scope, int semantics);
spirv_instruction(id = 235) uint subtract(spirv_by_reference uint cell, int scope, int semantics, uint x);
spirv_instruction(set = "GLSL.std.450", id = 35) vec2 modf_into(vec2 x, spirv_by_reference vec2 whole);
spirv_instruction(set = "GLSL.std.450", id = 51) vec2 frexp_into(vec2 x, spirv_by_reference ivec2 exponent);

layout(binding = SCRATCH) buffer Scratch { uint cells[]; };

void main() {
    same(signed_remainder(int(word(0) >> 1), int(word(1) % 100 + 1)));
    vec2 v = copy_object(quarter4(2).xy), whole;
    same(modf_into(v, whole));
    same(whole);
    ivec2 exponent;
    same(frexp_into(v, exponent));
    same(exponent);

    uint from[3] = uint[](word(6), word(7), word(8)), to[3];
    copy_memory(to, from);
    same(to[word(9) % 3]);

    const int DEVICE = 1, RELAXED = 0;
    increment(cells[word(10) % 4], DEVICE, RELAXED);
    same(decrement(cells[10 + ID], DEVICE, RELAXED));
    same(subtract(cells[10 + ID], DEVICE, RELAXED, word(11)));
}
