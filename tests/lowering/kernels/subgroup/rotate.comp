#version 460
// Rotations, of the whole subgroup and of clusters.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_rotate : require
layout(local_size_x = 64) in;
#include "harness.glsl"

void main() {
    same(subgroupRotate(word(0), 3));
    same(subgroupRotate(quarter4(1).xy, GROUP + 1));
    same(subgroupClusteredRotate(word(3), GROUP + 1, 4));
}
