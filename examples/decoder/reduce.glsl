// Reductions over a workgroup. Every invocation must call them, and gets the result.
const uint LANES = 64;
layout(local_size_x = 64) in;

shared float partial[LANES];

float reduce(float value, bool largest) {
    uint lane = gl_LocalInvocationID.x;
    partial[lane] = value;
    barrier();
    for (uint apart = LANES / 2; apart > 0; apart /= 2) {
        if (lane < apart) {
            float other = partial[lane + apart];
            partial[lane] = largest ? max(partial[lane], other) : partial[lane] + other;
        }
        barrier();
    }
    value = partial[0];
    barrier();
    return value;
}

float total(float value) { return reduce(value, false); }
float highest(float value) { return reduce(value, true); }
