// Counts the pixels of each brightness. A workgroup counts in shared memory first, which spares
// most of the atomic operations on the buffer.
#version 450
#include "pixels.glsl"

layout(binding = 0) readonly buffer Image { uint image[]; };
layout(binding = 1) buffer Counts { uint counts[256]; };
layout(push_constant) uniform Push { ivec2 size; };

shared uint own[256];

void main() {
    for (uint bin = gl_LocalInvocationIndex; bin < 256; bin += TILE * TILE) own[bin] = 0;
    barrier();
    if (!outside(size)) {
        uvec4 c = channels(image[index(here(), size)]);
        atomicAdd(own[(54 * c.r + 183 * c.g + 19 * c.b) / 256], 1);
    }
    barrier();
    for (uint bin = gl_LocalInvocationIndex; bin < 256; bin += TILE * TILE) {
        if (own[bin] > 0) atomicAdd(counts[bin], own[bin]);
    }
}
