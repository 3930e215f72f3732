#version 460
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Gain { float gain[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Push { uint columns; };

shared vec2 partial[128];

void main() {
    uint t = gl_LocalInvocationID.x, start = gl_WorkGroupID.x * columns;
    vec2 moments = vec2(0.0);
    for (uint i = t; i < columns; i += 128) {
        float v = x[start + i];
        moments += vec2(v, v * v);
    }
    partial[t] = moments;
    barrier();
    for (uint step = 64; step > 0; step >>= 1) {
        if (t < step) partial[t] += partial[t + step];
        barrier();
    }
    float mean = partial[0].x / columns;
    float scale = inversesqrt(partial[0].y / columns - mean * mean + 1e-5);
    for (uint i = t; i < columns; i += 128) {
        result[start + i] = (x[start + i] - mean) * scale * gain[i];
    }
}
