// Pushes each pixel away from its blurred self, and turns it back into sRGB bytes.
#version 450
#include "pixels.glsl"

layout(binding = 0) readonly buffer Light { vec4 light[]; };
layout(binding = 1) readonly buffer Blurred { vec4 blurred[]; };
layout(binding = 2) writeonly buffer Image { uint image[]; };
layout(push_constant) uniform Push { ivec2 size; float amount; };

void main() {
    if (outside(size)) return;
    int i = index(here(), size);
    vec3 c = clamp(light[i].rgb + amount * (light[i].rgb - blurred[i].rgb), 0.0, 1.0);
    vec3 curved = 1.055 * pow(c, vec3(1 / 2.4)) - 0.055;
    vec3 encoded = mix(curved, 12.92 * c, lessThan(c, vec3(0.0031308)));
    image[i] = packUnorm4x8(vec4(encoded, light[i].a));
}
