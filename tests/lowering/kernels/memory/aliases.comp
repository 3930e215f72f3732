#version 460
// One binding seen through several block types. A store through one shows through the others.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"

layout(binding = SCRATCH) coherent buffer Bytes { uint8_t bytes[]; };
layout(binding = SCRATCH) coherent buffer Shorts { uint16_t shorts[]; };
layout(binding = SCRATCH) coherent buffer Scalars { uint scalars[]; };
layout(binding = SCRATCH) coherent buffer Quads { uvec4 quads[]; };
layout(binding = WORDS) readonly buffer SourceBytes { i8vec4 source_bytes[]; };
layout(binding = WORDS) readonly buffer SourceLongs { uint64_t source_longs[]; };

void main() {
    same(source_bytes[ID]);
    same(source_longs[ID]);

    same(quads[ID]);
    scalars[4 * ID + 1] = word(0);
    memoryBarrierBuffer();
    bytes[16 * ID + word(1) % 16] = uint8_t(0xAB);
    memoryBarrierBuffer();
    same(quads[ID]);
    quads[ID] = word4(2);
    memoryBarrierBuffer();
    same(shorts[8 * ID + word(6) % 8]);
}
