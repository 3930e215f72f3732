#version 460
// Atomics on texels. What is logged does not depend on their order.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_atomic_float : require
layout(local_size_x = 45) in;
#include "harness.glsl"
#include "images.glsl"

layout(binding = 5, r32ui) uniform uimage2D bins;
layout(binding = 6, r32i) uniform iimage3D extremes;
layout(binding = 7, r32ui) uniform uimageBuffer flags;
layout(binding = 8, r32f) uniform image1D sums;
layout(binding = 9, r32i) uniform iimage2DArray cells;

void main() {
    imageAtomicAdd(bins, any2(0) % 3, word(1));
    imageAtomicMax(bins, ivec2(9, 9), word(2));
    imageAtomicMin(extremes, any3(3) % 2, int(word(4)));
    imageAtomicXor(flags, any1(5) % 8, word(6));
    imageAtomicOr(flags, 8, 1u << (word(7) & 15u));
    imageAtomicAnd(flags, 9, ~(1u << (word(7) & 15u)));
    imageAtomicAdd(sums, any1(8) % 4, quarter(9));
    int old = imageAtomicExchange(cells, OWN3, int(word(10)));
    same(old);
    same(imageAtomicCompSwap(cells, OWN3, int(word(10) + word(11) % 2u), 77));
    same(imageAtomicLoad(cells, OWN3, gl_ScopeDevice, 0, 0));
    if (old < 0) imageAtomicStore(cells, OWN3, old / 2, gl_ScopeDevice, 0, 0);
}
