#version 460
// Clustered reductions, and quads.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
layout(local_size_x = 76) in;
#include "harness.glsl"

void reduce() {
    uint u = word(0);
    same(uvec2(subgroupClusteredAdd(u, 1), subgroupClusteredAdd(u, 2)));
    same(uvec2(subgroupClusteredAdd(u, 4), subgroupClusteredAdd(u, 8)));
    same(subgroupClusteredMul(u | 1, 4));
    same(ivec2(subgroupClusteredMin(int(u), 4), subgroupClusteredMax(u, 2)));
    same(uvec3(subgroupClusteredAnd(u, 2), subgroupClusteredOr(u, 4), subgroupClusteredXor(u, 8)));
    same(subgroupClusteredAdd(quarter4(1).xy, 4));
    same(subgroupClusteredMax(quarter(3) - 5.0, 8));
    same(subgroupClusteredOr(u % 4 == 0, 2));
    same(gl_SubgroupSize >= 32 ? subgroupClusteredAdd(u, 32) : subgroupClusteredAdd(u, 4));
}

void main() {
    reduce();
    uint u = word(4);
    same(uvec2(subgroupQuadSwapHorizontal(u), subgroupQuadSwapVertical(u)));
    same(subgroupQuadSwapDiagonal(quarter4(5).xy));
    same(subgroupQuadBroadcast(u, 2));
    if (word(7) % 3 != 0) reduce();
}
