#version 460
// A residual connection and a leaky ReLU, over a grid that is smaller than the data.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Y { float y[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Push { uint n; float slope; };

void main() {
    uint stride = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    for (uint i = gl_GlobalInvocationID.x; i < n; i += stride) {
        float sum = x[i] + y[i];
        result[i] = sum > 0.0 ? sum : slope * sum;
    }
}
