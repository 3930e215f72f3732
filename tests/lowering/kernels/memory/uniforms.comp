#version 460
// A uniform buffer, with explicit offsets.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 16) in;
#include "harness.glsl"

struct Light { vec3 colour; float power; float falloff[2]; };

layout(binding = UNIFORMS, std140) uniform Scene {
    float gain;
    layout(offset = 24) vec2 shift;
    float taps[7];
    layout(row_major) mat2x3 tall;
    layout(align = 64) mat3 turn;
    Light lights[4];
};

void main() {
    uint i = word(0) % 4;
    same(shift * gain);
    same(vec2(taps[word(1) % 7], taps[GROUP]));
    same(tall);
    same(turn * lights[i].colour);
    Light light = lights[3 - i];
    same(light.power + light.falloff[i / 2]);
}
