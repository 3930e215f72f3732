// words @ x, with an invocation for each word.
#version 450

layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Words { float words[]; };
layout(binding = 2) writeonly buffer Logits { float logits[]; };

void main() {
    uint word = gl_GlobalInvocationID.x, width = x.length();
    if (word >= logits.length()) return;
    float sum = 0;
    for (uint i = 0; i < width; i++) sum += x[i] * words[word * width + i];
    logits[word] = sum;
}
