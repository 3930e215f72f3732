#version 460
// Shuffles of every width. A value is logged only if it comes from an active lane.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
layout(local_size_x = 72) in;
#include "harness.glsl"

void main() {
    uint lane = gl_SubgroupInvocationID, present = subgroupBallotBitCount(subgroupBallot(true));
    uint value = word(0), source = word(1) % present, delta = GROUP + 1;
    same(subgroupShuffle(value, source));
    same(subgroupShuffle(value, 2));
    same(subgroupShuffle(GROUP, source));
    same(subgroupShuffle(quarter4(2).xyz, source));
    same(subgroupShuffle(uint8_t(value), source));
    same(subgroupShuffle(f16vec2(quarter4(2)), source));
    same(subgroupShuffle(pack64(word4(6).xy), source));
    same(subgroupShuffle(value % 2 == 0, source));
    same(subgroupShuffleXor(value, 5));

    uint up = subgroupShuffleUp(value, delta), down = subgroupShuffleDown(value, delta);
    if (lane >= delta) same(up);
    if (lane + delta < present) same(down);

    for (uint mask = 1; mask < 8; mask *= 2) value += subgroupShuffleXor(value, mask);
    same(value);

    if (word(8) % 3 != 0) {
        uvec4 here = subgroupBallot(true);
        uint received = subgroupShuffle(word(9), source);
        if (subgroupBallotBitExtract(here, source)) same(received);
    }
}
