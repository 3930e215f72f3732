#version 460
// Indices that are contiguous, nearly contiguous, or only look it.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 44) in;
#include "harness.glsl"

layout(binding = SCRATCH) buffer Scratch { uint scratch[]; };
layout(binding = WORDS) readonly buffer Quads { uvec4 quads[]; };
layout(binding = WORDS) readonly buffer Bytes { uint8_t bytes[]; };

void main() {
    uint i = gl_GlobalInvocationID.x, start = group_word(0) % 100;
    same(uvec4(words[i + start], words[2 * i + 1], words[3 * i], words[COUNT - i]));
    same(uvec4(words[i / 2], words[i % 12], words[i ^ 1], words[i | 2]));
    same(uvec4(words[i & 15], words[(i + 3) & 15], words[(i + start) % 16], words[i >> 3]));
    same(uvec4(words[(i + 3) / 8], words[i / 8 * 16 + i % 8], words[i * start], words[i << 2]));
    same(uvec3(words[uint8_t(i + 250)], words[int8_t(i + 123) + 128], words[min(i, 50)]));
    same(words[uint(uint64_t(i - 3) >> 20)]);
    same(quads[i]);
    same(uvec3(quads[i].y, bytes[i + 1], bytes[4 * i + 3]));

    // Only the guard keeps these within the buffer.
    if (i >= 3) same(words[i - 3]);
    if (int(i) - 5 >= 0) same(words[int(i) - 5]);
    if (i < 13) same(words[words.length() - 13 + i]);
    if (i < 5) same(quads[quads.length() - 5 + i]);
    if (i < 16) same(quads[quads.length() - 16 + i].x);
    if (i < 7) same(bytes[bytes.length() - 7 + i]);
    if (i < 9) same(uvec2(words[8 - i], words[words.length() - 1 - 2 * i]));
    if (i < 32) same(words[words.length() - 63 + 2 * i]);
    uint wild = word(0);
    if (wild < 300) same(words[wild]);
    uint far = group_word(1) | 0x10000000u;
    if (i > far) scratch[far] = words[far];

    if (word(1) % 3 == 0) scratch[i] = i;
    scratch[1000 + 2 * i] += i;
    scratch[3000 - i] ^= word(2);
    if (LOCAL == 17) scratch[4000 + GROUP] = word(3);
}
