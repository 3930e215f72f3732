#version 460
// The sum of each 512 elements.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Push { uint n; };

shared float partial[256];

void main() {
    uint t = gl_LocalInvocationID.x, i = gl_WorkGroupID.x * 512 + t;
    partial[t] = (i < n ? x[i] : 0.0) + (i + 256 < n ? x[i + 256] : 0.0);
    barrier();
    for (uint step = 128; step > 0; step >>= 1) {
        if (t < step) partial[t] += partial[t + step];
        barrier();
    }
    if (t == 0) result[gl_WorkGroupID.x] = partial[0];
}
