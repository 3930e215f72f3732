#version 460
// Products, and elements chosen at run time. The inputs are small enough to keep halves exact.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"
#include "widths.glsl"

VEC(3) column(uint k) { return VEC(3)(floor(quarter4(k))); }

void main() {
    MAT(3) m = MAT(3)(column(0), column(3), column(6));
    MAT(2x3) tall = MAT(2x3)(column(9), column(12));
    VEC(3) v = column(15);
    same(m * v);
    same(v * m);
    same(tall * v.xy);
    same(v * tall);
    same(transpose(tall) * (m * tall));
    same(tall * transpose(tall));
    same(transpose(outerProduct(v, v.zx)) * tall);
    same(matrixCompMult(MAT(2)(m), MAT(2)(tall)) * REAL(0.5) - MAT(2)(3));
    same(MAT(4)(m)[3]);

    uint i = word(20) % 3, j = word(21) % 3;
    m[i][j] = REAL(7);
    m[j] += v;
    same(m);
    same(m[j][i]);
    same(MAT(2)(m) == MAT(2)(m[0].xy, v.xy));
}
