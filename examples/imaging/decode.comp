// From sRGB bytes to linear light, through a table. Blurring the bytes would darken every edge.
#version 450
#include "pixels.glsl"

layout(binding = 0) readonly buffer Image { uint image[]; };
layout(binding = 1) readonly buffer Table { float table[256]; };
layout(binding = 2) writeonly buffer Light { vec4 light[]; };
layout(push_constant) uniform Push { ivec2 size; };

void main() {
    if (outside(size)) return;
    int i = index(here(), size);
    uvec4 c = channels(image[i]);
    light[i] = vec4(table[c.r], table[c.g], table[c.b], c.a / 255.0);
}
