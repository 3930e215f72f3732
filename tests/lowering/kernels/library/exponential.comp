#version 460
// That each instruction reaches the right function. test_maths.py measures their precision.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"
#include "widths.glsl"

void main() {
    VEC(2) v = VEC(2)(quarter4(0)), positive = abs(v) + REAL(0.125);
    near(exp(v));
    near(exp2(v));
    near(log(positive));
    near(log2(positive));
    roughly(pow(positive, v.yx * REAL(0.5)));
    near(VEC(3)(sinh(v.x), cosh(v.x), tanh(v.x)));
    roughly(asinh(v.x));
    roughly(acosh(positive.x + REAL(1)));
    roughly(atanh(v.x * REAL(0.1875)));
    // The same with a uniform argument.
    near(exp(REAL(GROUP)));
}
