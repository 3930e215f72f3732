#version 460
// The running sums within each 256 elements, by Hillis and Steele's method.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) writeonly buffer Result { uint result[]; };
layout(push_constant) uniform Push { uint n; };

shared uint sums[256];

void main() {
    uint t = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    sums[t] = i < n ? x[i] : 0;
    barrier();
    for (uint step = 1; step < 256; step *= 2) {
        uint earlier = t >= step ? sums[t - step] : 0;
        barrier();
        sums[t] += earlier;
        barrier();
    }
    if (i < n) result[i] = sums[t];
}
