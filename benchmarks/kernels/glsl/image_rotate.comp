#version 450
// Turns an rgba8 image about its corner, with one bilinear sample for each texel.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1, rgba8) writeonly uniform image2D turned;
layout(push_constant) uniform Push { float cosine, sine; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(at, imageSize(turned)))) return;
    vec2 from = mat2(cosine, sine, -sine, cosine) * (vec2(at) + 0.5);
    imageStore(turned, at, texture(picture, from / vec2(textureSize(picture, 0))));
}
