#version 460
// Infinities and NaN, which Vulkan keeps only under the SignedZeroInfNanPreserve execution mode.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 32) in;
#include "harness.glsl"

spirv_execution_mode(capabilities = [4466], 4461, 32);
spirv_instruction(id = 181) bool unordered_equal(float a, float b);
spirv_instruction(id = 182) bool ordered_not_equal(float a, float b);
spirv_instruction(id = 185) bool unordered_less(float a, float b);
spirv_instruction(id = 187) bool unordered_greater(float a, float b);
spirv_instruction(id = 189) bool unordered_less_equal(float a, float b);
spirv_instruction(id = 191) bool unordered_greater_equal(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 79) float nmin(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 80) float nmax(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 81) float nclamp(float x, float low, float high);

float special(uint k) {
    const uint patterns[] = {0x7F800000u, 0xFF800000u, 0x7FC00000u, 0u, 0x3F800000u, 0xC0000000u};
    return uintBitsToFloat(patterns[word(k) % 6]);
}

void main() {
    float a = special(0), b = special(1);
    same(bvec2(isnan(a), isinf(a)));
    same(isnan(vec2(a, b)));
    same(vec3(a + b, a - b, a * b));
    same(bvec4(a < b, a <= b, a > b, a >= b));
    same(bvec4(a == b, a != b, unordered_equal(a, b), ordered_not_equal(a, b)));
    same(bvec2(unordered_less(a, b), unordered_less_equal(a, b)));
    same(bvec2(unordered_greater(a, b), unordered_greater_equal(a, b)));
    same(vec3(nmin(a, b), nmax(a, b), nclamp(a, -1.0, 0.5)));
}
