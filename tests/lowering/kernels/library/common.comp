#version 460
// Rounding, ranges, interpolation, and taking numbers apart.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 32) in;
#include "harness.glsl"
#include "widths.glsl"

spirv_instruction(id = 140) REAL truncated_remainder(REAL x, REAL y);

#if defined(REFERENCE) && WIDTH == 64
// On an x86 without AVX-512, lavapipe rounds a double by adding a float just below 0.5 and
// truncating, so roundEven(1.5) is 1. Its floor is exact, so the reference is built on that.
double nearest_even(double x) {
    double below = floor(x), rest = x - below;
    bool is_odd = below != 2.0 * floor(0.5 * below);
    return rest > 0.5 || (rest == 0.5 && is_odd) ? below + 1.0 : below;
}
#define roundEven nearest_even
#endif

void main() {
    VEC(2) v = VEC(2)(quarter4(0));
    REAL a = REAL(quarter(2)), b = REAL(quarter(3));
    same(VEC(4)(floor(a), ceil(a), trunc(a), roundEven(a)));
    same(round(a + REAL(0.125)));
    same(VEC(4)(fract(v), abs(v)));
    same(sign(v));
    same(VEC(4)(min(v, a), max(v, v.yx)));
    same(clamp(v, -abs(a), abs(b)));
    same(step(a, v));
    same(mix(v, v.yx, fract(a)));
    near(smoothstep(REAL(-2), REAL(3), v));
    near(truncated_remainder(a + REAL(0.0625), abs(b) + REAL(0.375)));
    near(sqrt(abs(v)));
    near(inversesqrt(abs(v) + REAL(0.25)));

    VEC(2) whole;
    same(modf(v, whole));
    same(whole);
    ivec2 exponent;
    same(frexp(v * REAL(96), exponent));
    same(exponent);
    same(ldexp(v, ivec2(word4(4).xy % 16) - 8));

    // Around the size at which the last bit of the fraction goes.
    REAL large = ldexp(REAL(quarter(6)) * REAL(0.9375), int(word(7) % 9) + FRACTION_BITS - 6);
    same(VEC(4)(floor(large), ceil(large), trunc(large), roundEven(large)));
}
