// Adds up the columns of a matrix, so that every byte of it is read.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Matrix { uint matrix[]; };
layout(binding = 1) buffer Sums { uint sums[]; };

void main() {
    uint column = gl_GlobalInvocationID.x, sum = 0;
    for (uint i = column; i < matrix.length(); i += sums.length()) sum += matrix[i];
    sums[column] += sum;
}
