#version 460
// Arithmetic and comparisons. Vulkan has sums and products correctly rounded, but not quotients.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"
#include "widths.glsl"

void main() {
    REAL a = REAL(quarter(0)), b = REAL(quarter(1)), c = REAL(quarter(2));
    same(a * b + c);
    same(-a - b);
    same(fma(a, b, c));
    same(bvec4(a < b, a <= b, a > b, a >= b));
    same(bvec2(a == b, a != b));

    REAL divisor = abs(b) + REAL(0.375);
    near(a / divisor);
    // The offset keeps the quotient away from whole numbers, where mod jumps.
    near(mod(a + REAL(0.0625), divisor));
    near(mod(a + REAL(0.0625), -divisor));

    // Without contraction, each product and sum is rounded, and none may be simplified away.
    const REAL tiny = REAL(1.0lf / double(1ul << FRACTION_BITS)), large = REAL(2) / tiny;
    precise REAL x = a + REAL(4) * tiny, y = b - REAL(4) * tiny;
    precise REAL product = x * y, residue = x * y - a * b, sum = (x + large) - large;
    same(product);
    same(residue);
    same(sum);
}
