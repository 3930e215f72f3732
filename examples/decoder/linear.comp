// x @ weights + bias, with an invocation for each result. GELU applies that; ADD adds it to y.
#version 450

layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Weights { float weights[]; };
layout(binding = 2) readonly buffer Bias { float bias[]; };
layout(binding = 3) buffer Y { float y[]; };

void main() {
    uint column = gl_GlobalInvocationID.x, columns = y.length();
    if (column >= columns) return;
    float sum = bias[column];
    for (uint row = 0; row < x.length(); row++) sum += x[row] * weights[row * columns + column];
#ifdef GELU
    // Some GPUs' tanh gives NaN for a large argument.
    float inner = clamp(0.7978845608 * (sum + 0.044715 * sum * sum * sum), -10.0, 10.0);
    sum *= 0.5 + 0.5 * tanh(inner);
#endif
#ifdef ADD
    sum += y[column];
#endif
    y[column] = sum;
}
