// The column of each row's largest value, for rows that are short.
#version 450

layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer Matrix { float matrix[]; };
layout(binding = 1) writeonly buffer Best { uint best[]; };
layout(push_constant) uniform Push { uint rows; uint columns; };

void main() {
    uint row = gl_GlobalInvocationID.x, winner = 0;
    if (row >= rows) return;
    for (uint column = 1; column < columns; column++) {
        if (matrix[row * columns + column] > matrix[row * columns + winner]) winner = column;
    }
    best[row] = winner;
}
