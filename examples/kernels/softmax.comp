// The softmax of each row of a matrix, with a workgroup for each row.
#version 450

const uint GROUP = 64;
layout(local_size_x = GROUP) in;

layout(binding = 0) readonly buffer Logits { float logits[]; };
layout(binding = 1) writeonly buffer Probabilities { float probabilities[]; };
layout(push_constant) uniform Push { uint columns; };

shared float partial[GROUP];

// Gives every invocation the largest of the values, or their sum.
float combine(float value, bool largest) {
    uint lane = gl_LocalInvocationID.x;
    partial[lane] = value;
    barrier();
    for (uint stride = GROUP / 2; stride > 0; stride /= 2) {
        if (lane < stride) {
            float other = partial[lane + stride];
            partial[lane] = largest ? max(partial[lane], other) : partial[lane] + other;
        }
        barrier();
    }
    value = partial[0];
    barrier();  // before the next call overwrites it
    return value;
}

void main() {
    uint first = gl_WorkGroupID.x * columns + gl_LocalInvocationID.x;
    uint end = (gl_WorkGroupID.x + 1) * columns;

    // Without the row's peak taken off, exp would overflow.
    float peak = -3.402823e38;
    for (uint i = first; i < end; i += GROUP) {
        peak = max(peak, logits[i]);
    }
    peak = combine(peak, true);

    float total = 0.0;
    for (uint i = first; i < end; i += GROUP) {
        total += exp(logits[i] - peak);
    }
    total = combine(total, false);

    for (uint i = first; i < end; i += GROUP) {
        probabilities[i] = exp(logits[i] - peak) / total;
    }
}
