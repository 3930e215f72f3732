#version 460
// Arithmetic, bit operations and comparisons, with wrap-around.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"
#include "widths.glsl"

void main() {
    UINT a = bits(0), b = bits(1), count = UINT(word(2) % WIDTH);
    INT s = INT(a), t = INT(b);
    same(a + b);
    same(a - b);
    same(a * b);
    same(-s);
    same(s * t + s);
    same(a & b | ~a ^ b);
    same(a << count);
    same(a >> count);
    same(s >> count);
    same(a << uint8_t(count));
    same(s >> uint64_t(count));

    UINT divisor = max(b >> count, UINT(1));
    INT signed_divisor = t >> count;
    if (signed_divisor == INT(0) || signed_divisor == INT(-1)) signed_divisor = INT(-3);
    same(a / divisor);
    same(a % divisor);
    same(s / signed_divisor);
    same(INT(a >> 1) % INT(divisor >> 1 | UINT(1)));
    same(a / UINT(7));
    same(s / INT(-8));

    same(bvec4(a < b, a <= b, a > b, a >= b));
    same(bvec4(s < t, s <= t, s > t, s >= t));
    same(bvec2(a >> (WIDTH - 2) == b >> (WIDTH - 2), (s & INT(1)) != (t & INT(1))));
    same(UVEC(3)(min(a, b), max(a, b), clamp(a, UINT(9), UINT(99))));
    same(IVEC(3)(min(s, t), max(s, t), clamp(s, INT(-9), INT(99))));
    same(IVEC(2)(abs(s), sign(s)));
}
