// The Hamming distance from a 256-bit query to each of n codes, as a similarity search needs.
// hamming.ll replaces this on CPUs.
#version 450

layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer Query { uvec4 query[2]; };
layout(binding = 1) readonly buffer Codes { uvec4 codes[][2]; };
layout(binding = 2) writeonly buffer Distances { uint distances[]; };
layout(push_constant) uniform Push { uint n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) {
        ivec4 bits = bitCount(codes[i][0] ^ query[0]) + bitCount(codes[i][1] ^ query[1]);
        distances[i] = bits.x + bits.y + bits.z + bits.w;
    }
}
