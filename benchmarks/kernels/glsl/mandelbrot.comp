#version 460
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) writeonly buffer Result { uint result[]; };
layout(push_constant) uniform Push { uint n; uint limit; };

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    if (at.x >= n || at.y >= n) return;
    vec2 c = vec2(at) * (3.0 / n) - vec2(2.0, 1.5), z = vec2(0.0);
    uint steps = 0;
    for (; steps < limit && dot(z, z) < 4.0; steps++) {
        z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
    }
    result[at.y * n + at.x] = steps;
}
