#version 460
// Swizzles, components chosen at run time, and vectors of booleans.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 32) in;
#include "harness.glsl"

spirv_instruction(id = 78) vec4 with_component(vec4 vector, float component, uint index);

void main() {
    vec4 a = quarter4(0), b = quarter4(4);
    uvec4 u = word4(8);
    uint i = word(12) % 4, j = group_word(0) % 4;
    same(a.wzyx * b.xxzz + 2.0 * a);
    same(vec4(a.zy, b.w, 1.0));
    same(dot(a.xyz, b.wzy));
    same(vec2((a + b)[i], (a - b)[j]));
    same(with_component(a, 9.0, i));
    a.wx = b.xy;
    a[i] += 1.0;
    b[j] = a[3 - i];
    same(a);
    same(b);
    same(u.xyz << (u.wzy & 31) ^ u.w);
    same(u8vec3(u) * u8vec3(u.wzy) + uint8_t(7));
    same(i64vec2(ivec2(u)) * int(u.z));

    bvec4 less = lessThan(a, b), odd = bvec4(u & 1);
    same(bvec4(any(less), all(less.xy), a.xy == b.xy, u.xy % 2 != u.zw % 2));
    same(equal(less, not(odd)));
    same(bvec3(less[i], less.x ^^ odd.y, less.xy == odd.xy));
    same(mix(a, b, odd));
    same(mix(u.xy, u.zw, greaterThanEqual(u.xy, u.zw)));
    same(less.x ? a.xy : b.zw);
}
