#version 460
// A runtime array's length counts the whole elements between its offset and the buffer's end.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 8) in;
#include "harness.glsl"

struct Odd { uint8_t bytes[7]; };

layout(binding = SCRATCH) buffer Padded { uint header[5]; uvec3 padded[]; };
layout(binding = SCRATCH, scalar) buffer Packed { uint16_t mark; Odd odd[]; };
layout(binding = NUMBERS) readonly buffer Matrices { float first; mat4x3 matrices[]; };

void main() {
    same(ivec4(words.length(), padded.length(), odd.length(), matrices.length()));
    same(words[words.length() - 1 - ID]);
    same(matrices[matrices.length() - 1][3]);
    if (ID == 0) odd[0].bytes[1] = uint8_t(mark);
    for (uint i = ID; i < padded.length(); i += 37 * COUNT) padded[i].y = i;
}
