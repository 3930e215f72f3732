// A fully connected layer: y = ACTIVATION(x @ weights + bias), with an invocation for each result.
#version 450

layout(local_size_x = TILE, local_size_y = TILE) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Weights { float weights[]; };
layout(binding = 2) readonly buffer Bias { float bias[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Push { uint rows; uint inputs; uint outputs; };

void main() {
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (column >= outputs || row >= rows) return;
    float sum = bias[column];
    for (uint i = 0; i < inputs; i++) {
        sum += x[row * inputs + i] * weights[i * outputs + column];
    }
    y[row * outputs + column] = ACTIVATION(sum);
}
