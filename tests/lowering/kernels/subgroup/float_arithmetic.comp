#version 460
// Reductions and scans of floats, exact in any order, and of booleans.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
layout(local_size_x = 77) in;
#include "harness.glsl"
#include "widths.glsl"

#define ALL_THREE(type, op, x) type(subgroup##op(x), subgroupInclusive##op(x), subgroupExclusive##op(x))

void main() {
    REAL x = REAL(quarter(0)), factor = REAL(x > REAL(3) ? 2.0 : x < REAL(-3) ? -0.5 : 1.0);
    same(ALL_THREE(VEC(3), Add, x));
    same(subgroupAdd(VEC(3)(quarter4(1))));
    if (word(5) % 4 == 0) return;
    same(ALL_THREE(VEC(3), Add, x));
    same(ALL_THREE(VEC(3), Mul, factor));
    same(ALL_THREE(VEC(3), Min, x + REAL(5)));
    same(ALL_THREE(VEC(3), Max, x - REAL(5)));
    same(ALL_THREE(bvec3, And, x > REAL(-3.5)));
    same(ALL_THREE(bvec3, Or, x > REAL(3.5)));
    same(ALL_THREE(bvec3, Xor, x > REAL(0)));
}
