#version 460
// A private array too large for registers, sorted by a divergent loop.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 24) in;
#include "harness.glsl"

void main() {
    uint keys[70];
    uint count = 1 + word(0) % 70;
    for (uint i = 0; i < count; i++) {
        uint key = word(i % 32) * (i + 1), at = i;
        for (; at > 0 && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
    same(uvec3(keys[0], keys[count / 2], keys[count - 1]));
}
