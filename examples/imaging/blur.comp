// One pass of a separable blur, in the direction STEP. Beyond the edge, the last pixel repeats.
#version 450
#include "pixels.glsl"

layout(binding = 0) readonly buffer Source { vec4 source[]; };
layout(binding = 1) readonly buffer Taps { float taps[]; };
layout(binding = 2) writeonly buffer Blurred { vec4 blurred[]; };
layout(push_constant) uniform Push { ivec2 size; };

void main() {
    if (outside(size)) return;
    vec4 sum = vec4(0);
    for (int tap = 0; tap < taps.length(); tap++) {
        ivec2 at = here() + (tap - taps.length() / 2) * STEP;
        sum += taps[tap] * source[index(clamp(at, ivec2(0), size - 1), size)];
    }
    blurred[index(here(), size)] = sum;
}
