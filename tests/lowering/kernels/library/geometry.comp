#version 460
// Lengths, directions, determinants and inverses.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"
#include "widths.glsl"

void main() {
    VEC(3) a = VEC(3)(quarter4(0)) + REAL(0.125), b = VEC(3)(quarter4(3)) + REAL(0.125);
    near(VEC(3)(length(a), length(a.xy), length(a.x)));
    near(VEC(2)(distance(a, b), distance(a.x, b.x)));
    same(cross(a, b));
    near(normalize(a));
    near(normalize(a.x));
    same(faceforward(a, b, a.zxy));
    const VEC(3) normal = VEC(3)(0.6, 0, -0.8);
    roughly(reflect(a, normal));
    roughly(refract(normalize(a), normal, REAL(0.75)));
    // Total internal reflection, for half of the invocations.
    near(refract(VEC(2)(0.8, -0.6), VEC(2)(0, 1), REAL(word(6) % 2 + 1)));

    // A heavy diagonal keeps it far from singular.
    MAT(4) m = MAT(4)(mat4(quarter4(8), quarter4(12), quarter4(16), quarter4(20)) / 8.0 + mat4(3));
    near(VEC(3)(determinant(MAT(2)(m)), determinant(MAT(3)(m)), determinant(m)));
    near(inverse(MAT(2)(m)));
    near(inverse(MAT(3)(m)));
    near(inverse(m));
}
