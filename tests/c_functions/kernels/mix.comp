// Every element of the result depends on the sizes of all three bindings.
#version 450
layout(local_size_x = WIDTH) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) readonly buffer W { uint w[]; };
layout(binding = 2) buffer Y { uint y[]; };
layout(push_constant) uniform Push { uint keep; int step; };

void main() {
    uint i = gl_GlobalInvocationID.x, xs = x.length(), ws = w.length();
    if (i >= y.length()) return;
    uint sum = y.length() + i * uint(step);
    if (keep != 0) sum += 3 * y[i];
    if (xs != 0) sum += 5 * x[(i + uint(step)) % xs];
    if (ws != 0) sum ^= w[i % ws];
    y[i] = sum;
}
