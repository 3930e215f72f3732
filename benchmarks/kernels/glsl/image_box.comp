#version 450
// The mean of 3 x 3 texels of an rgba8 image, which are fetched and not filtered.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1, rgba8) writeonly uniform image2D blurred;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), last = imageSize(blurred) - 1;
    if (any(greaterThan(at, last))) return;
    vec4 sum = vec4(0);
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            sum += texelFetch(picture, clamp(at + ivec2(x, y), ivec2(0), last), 0);
    imageStore(blurred, at, sum / 9);
}
