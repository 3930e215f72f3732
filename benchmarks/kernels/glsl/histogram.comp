#version 460
// Each workgroup counts 4,096 values in shared memory, then adds its counts to the result.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) buffer Result { uint result[]; };
layout(push_constant) uniform Push { uint n; };

shared uint bins[256];

void main() {
    uint t = gl_LocalInvocationID.x, start = gl_WorkGroupID.x * 4096;
    bins[t] = 0;
    barrier();
    for (uint i = start + t; i < min(start + 4096, n); i += 256) atomicAdd(bins[x[i] & 255], 1);
    barrier();
    atomicAdd(result[t], bins[t]);
}
