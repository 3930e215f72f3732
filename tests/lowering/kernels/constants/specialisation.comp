#version 460
// Specialisation constants, the expressions on them, and the sizes that they give.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 12, local_size_x_id = 0) in;
#include "harness.glsl"

layout(constant_id = 1) const uint N = 5;
layout(constant_id = 2) const int BIAS = -7;
layout(constant_id = 3) const bool FLIP = false;
layout(constant_id = 4) const float GAIN = 1.5;
layout(constant_id = 5) const int64_t WIDE = -0x123456789l;
layout(constant_id = 6) const double FINE = 0.1lf;
layout(constant_id = 7) const int16_t SHORT = -300s;

const uvec4 ARITHMETIC = uvec4(N * 3 + 1, N - 9, 100 / N, 100 % N);
const ivec4 SIGNED = ivec4(-BIAS, BIAS / 2, BIAS >> 1, (BIAS * BIAS) % 5);
const uvec4 BITWISE = uvec4(N << 29, ~N >> 3, N & 6 | 8, N ^ uint(BIAS));
const bvec4 ORDER = bvec4(BIAS < 3, uint(BIAS) < 3u, N >= 6, BIAS != -7);
const bvec3 LOGIC = bvec3(!FLIP, FLIP && N > 2, FLIP || N == 5);
const uvec2 SWIZZLED = uvec3(N, 77, 78).zx;
const uint CHOSEN = FLIP ? N : gl_WorkGroupSize.x;
const ivec3 CONVERTED = ivec3(int(WIDE >> 8), int(SHORT), int(FLIP));
const int64_t WIDENED = int64_t(BIAS) * WIDE;

shared uint tile[gl_WorkGroupSize.x * N];

void main() {
    same(ARITHMETIC);
    same(SIGNED);
    same(BITWISE);
    same(ORDER);
    same(LOGIC);
    same(uvec3(SWIZZLED, CHOSEN));
    same(CONVERTED);
    same(WIDENED);
    same(GAIN * quarter(0));
    same(FINE);

    uint own[N + 1];
    for (uint i = 0; i < N; i++) tile[i * LOCAL_COUNT + LOCAL] = own[i] = word(i);
    barrier();
    same(uvec2(tile[tile.length() - 1 - LOCAL], own[word(1) % N]));
    same(gl_WorkGroupSize);
}
