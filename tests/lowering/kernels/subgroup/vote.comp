#version 460
// Votes, among all invocations and among some. The last subgroup is partial.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = 77) in;
#include "harness.glsl"

void vote() {
    same(subgroupAll(word(0) % 16 != 0));
    same(subgroupAny(word(1) % 16 == 0));
    same(bvec2(subgroupAll(LOCAL < 77), subgroupAny(LOCAL >= 77)));
    same(subgroupAllEqual(LOCAL / 20));
    same(subgroupAllEqual(word(2) % 16 == 0));
    same(subgroupAllEqual(vec2(GROUP, LOCAL / 44)));
}

void main() {
    vote();
    if (word(3) % 4 == 0) vote();
}
