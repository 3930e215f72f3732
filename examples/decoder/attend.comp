// One token's attention to the past, with a workgroup for each head.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "reduce.glsl"

layout(binding = 0) readonly buffer Query { float query[]; };
layout(binding = 1) readonly buffer Past { float past[]; };  // rows of a key and then a value
layout(binding = 2) writeonly buffer Mixed { float mixed[]; };

shared float scores[1024];

void main() {
    uint lane = gl_LocalInvocationID.x, width = query.length(), seen = past.length() / (2 * width);
    uint size = width / gl_NumWorkGroups.x, first = gl_WorkGroupID.x * size;

    float best = -1e30, sum = 0;
    for (uint row = lane; row < seen; row += LANES) {
        float score = 0;
        for (uint i = first; i < first + size; i++) score += query[i] * past[row * 2 * width + i];
        scores[row] = score * inversesqrt(float(size));
        best = max(best, scores[row]);
    }
    best = highest(best);
    for (uint row = lane; row < seen; row += LANES) {
        scores[row] = exp(scores[row] - best);
        sum += scores[row];
    }
    sum = total(sum);

    for (uint i = first + lane; i < first + size; i += LANES) {
        float value = 0;
        for (uint row = 0; row < seen; row++) value += scores[row] * past[(2 * row + 1) * width + i];
        mixed[i] = value / sum;
    }
}
