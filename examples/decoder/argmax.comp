// The index of the first of the largest values, by one workgroup.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "reduce.glsl"

layout(binding = 0) readonly buffer Values { float values[]; };
layout(binding = 1) writeonly buffer Best { uint best; };

void main() {
    uint lane = gl_LocalInvocationID.x, winner = 0;
    for (uint i = lane; i < values.length(); i += LANES) {
        if (values[i] > values[winner]) winner = i;
    }
    bool won = values[winner] == highest(values[winner]);
    float first = -highest(won ? -float(winner) : -1e30);  // A float holds an index below 2^24.
    if (lane == 0) best = uint(first);
}
