// A uniform buffer, an unused set, an array of descriptors, and a grid of two dimensions.
#version 450
layout(local_size_x = 4, local_size_y = 2) in;
layout(set = 0, binding = 1) uniform K { uint k; };
layout(set = 2, binding = 3) readonly buffer X { uint x[]; } parts[2];
layout(set = 2, binding = 5) writeonly buffer Y { uint y[]; };
layout(push_constant) uniform Push { uvec2 shift; };

void main() {
    uint i = gl_GlobalInvocationID.x * 2 + gl_GlobalInvocationID.y;
    uint first = parts[0].x.length(), second = parts[1].x.length();
    if (i >= y.length()) return;
    uint sum = k * gl_NumWorkGroups.x;
    if (first != 0) sum += parts[0].x[(i + shift.x) % first];
    if (second != 0) sum += 7 * parts[1].x[(i + shift.y) % second];
    y[i] = sum;
}
