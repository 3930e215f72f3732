// Layer normalisation of one vector, by one workgroup.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "reduce.glsl"

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Gain { float gain[]; };
layout(binding = 2) readonly buffer Bias { float bias[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };

void main() {
    uint lane = gl_LocalInvocationID.x, n = x.length();
    float sum = 0, squares = 0;
    for (uint i = lane; i < n; i += LANES) sum += x[i];
    float mean = total(sum) / n;
    for (uint i = lane; i < n; i += LANES) squares += (x[i] - mean) * (x[i] - mean);
    float scale = inversesqrt(total(squares) / n + 1e-5);
    for (uint i = lane; i < n; i += LANES) y[i] = (x[i] - mean) * scale * gain[i] + bias[i];
}
