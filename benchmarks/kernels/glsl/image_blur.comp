#version 450
// A 5 x 5 binomial blur of an rgba8 image, as nine bilinear samples.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1, rgba8) writeonly uniform image2D blurred;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(at, imageSize(blurred)))) return;
    vec2 texel = 1.0 / vec2(textureSize(picture, 0));
    vec2 centre = (vec2(at) + 0.5) * texel;
    vec4 sum = vec4(0);
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) {
            float weight = (x == 0 ? 6.0 : 5.0) * (y == 0 ? 6.0 : 5.0) / 256.0;
            sum += weight * texture(picture, centre + 1.2 * vec2(x, y) * texel);
        }
    imageStore(blurred, at, sum);
}
