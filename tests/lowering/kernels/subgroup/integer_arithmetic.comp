#version 460
// Reductions and scans. Inactive lanes must add the operation's identity.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
layout(local_size_x = 77) in;
#include "harness.glsl"
#include "widths.glsl"

#define ALL_THREE(type, op, x) type(subgroup##op(x), subgroupInclusive##op(x), subgroupExclusive##op(x))

void main() {
    UINT u = bits(0);
    INT s = INT(u);
    same(ALL_THREE(UVEC(3), Add, u));
    same(subgroupAdd(UINT(GROUP + 1)));
    same(subgroupMax(IVEC(2)(s, ~s)));
    if (word(1) % 4 == 0) return;
    same(ALL_THREE(IVEC(3), Add, s));
    same(ALL_THREE(UVEC(3), Mul, u | UINT(1)));
    same(ALL_THREE(UVEC(3), Min, u));
    same(ALL_THREE(IVEC(3), Min, s));
    same(ALL_THREE(UVEC(3), Max, u));
    same(ALL_THREE(IVEC(3), Max, s));
    same(ALL_THREE(UVEC(3), And, u | bits(2) | bits(3)));
    same(ALL_THREE(UVEC(3), Or, u & bits(2) & bits(3)));
    same(ALL_THREE(UVEC(3), Xor, u));
}
