#version 460
// Arrays of images and of samplers, separate samplers, and images as arguments.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 45) in;
#include "harness.glsl"
#include "images.glsl"

layout(binding = 5) uniform sampler2D each_rgba16f_r32f[3];
layout(binding = 6) uniform texture2D apart_rg16f[2];
layout(binding = 7) uniform sampler mirror[2];
layout(binding = 8, r32ui) uniform uimage2D counts[2];
layout(binding = 9) uniform sampler2D repeat;

vec4 fetched(sampler2D from, ivec2 at) { return texelFetch(from, at, 0); }
vec4 sampled(texture2D from, sampler how, vec2 at) { return texture(sampler2D(from, how), at); }
vec4 last_of(sampler2D all[3]) { return fetched(all[2], OWN2); }

void main() {
    uint common_one = group_word(0) % 2u, own = mixed(0) % 3u;
    same(fetched(each_rgba16f_r32f[1], any2(1)) + fetched(repeat, any2(2)));
    same(fetched(each_rgba16f_r32f[GROUP], any2(3)));
    same(texelFetch(each_rgba16f_r32f[nonuniformEXT(own)], any2(4), 0));
    same(last_of(each_rgba16f_r32f));
    same(sampled(apart_rg16f[1], mirror[0], at2(5)));
    roughly(sampled(apart_rg16f[common_one], mirror[GROUP % 2u], at2(6)));
    same(imageAtomicAdd(counts[common_one], OWN2, word(7)));
    imageStore(counts[1u - common_one], OWN2, word4(8));
}
