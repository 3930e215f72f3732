#version 460
// One step of heat diffusion. The border keeps its values.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer Heat { float heat[]; };
layout(binding = 1) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Push { uint n; };

void main() {
    uint x = gl_GlobalInvocationID.x, y = gl_GlobalInvocationID.y, i = y * n + x;
    if (x >= n || y >= n) return;
    float value = heat[i];
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
        value += 0.2 * (heat[i - 1] + heat[i + 1] + heat[i - n] + heat[i + n] - 4.0 * value);
    }
    result[i] = value;
}
