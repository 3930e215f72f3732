// On CUDA it has more shared memory than a kernel may declare, so each launch must ask for it.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
shared uint held[WORDS];

void main() {
    uint i = gl_LocalInvocationID.x;
    held[WORDS - 1 - i] = x[i];
    barrier();
    y[i] = held[WORDS - 64 + i];
}
