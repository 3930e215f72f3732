#version 460
// That each instruction reaches the right function. Vulkan asks little precision of these.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"
#include "widths.glsl"

void main() {
    VEC(2) v = VEC(2)(quarter4(0)), unit = v * REAL(0.25);
    near(VEC(2)(radians(v.x), degrees(v.y)));
    roughly(sin(v * REAL(0.75)));
    roughly(cos(v * REAL(0.75)));
    roughly(tan(unit));
    roughly(asin(unit));
    roughly(acos(unit));
    roughly(atan(v));
    roughly(atan(v + REAL(0.125), v.yx + REAL(0.125)));
}
