#version 460
// Row-major matrices beside column-major ones: whole, by column and by element.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 8) in;
#include "harness.glsl"

struct Pair { mat3x2 wide; mat2x3 tall[2]; };
struct Row { mat4x3 affine; Pair pair; };

layout(binding = NUMBERS, LAYOUT) readonly buffer Source {
    layout(column_major) Pair columns;
    layout(row_major) mat3 square;
    layout(row_major) Row rows[];
};
layout(binding = SCRATCH, LAYOUT, row_major) buffer Target { Row target[]; };

void main() {
    uint i = word(0) % 2, j = word(1) % 3;
    same(square * quarter4(2).xyz);
    same(square[j]);
    same(columns.tall[i]);
    same(rows[ID].affine);
    same(rows[ID].pair.tall[i][1 - i]);
    same(rows[GROUP].pair.wide[j][i]);

    target[2 * ID].pair = columns;
    target[2 * ID].affine[j] = square[i];
    target[2 * ID + 1] = rows[ID];
    target[2 * ID + 1].pair.wide[j][i] = 99.0;
}
