// A convolution layer with SIZE x SIZE filters, a stride of one and zero padding:
// result[filters, height, width] from image[channels, height, width].
// Each workgroup computes a tile for one filter. It loads the tile's pixels once, with their border.
#version 450

const int BORDER = SIZE / 2;
const int SPAN = TILE + 2 * BORDER;
layout(local_size_x = TILE, local_size_y = TILE) in;

layout(binding = 0) readonly buffer Image { float image[]; };
layout(binding = 1) readonly buffer Weights { float weights[][SIZE][SIZE]; };
layout(binding = 2) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Push { int width; int height; int channels; };

shared float pixels[SPAN][SPAN];

bool inside(ivec2 at) {
    return all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, ivec2(width, height)));
}

void main() {
    ivec2 local = ivec2(gl_LocalInvocationID.xy), corner = ivec2(gl_WorkGroupID.xy) * TILE;
    int plane = int(gl_WorkGroupID.z);

    float sum = 0.0;
    for (int channel = 0; channel < channels; channel++) {
        for (int y = local.y; y < SPAN; y += TILE) {
            for (int x = local.x; x < SPAN; x += TILE) {
                ivec2 at = corner + ivec2(x, y) - BORDER;
                pixels[y][x] = inside(at) ? image[(channel * height + at.y) * width + at.x] : 0.0;
            }
        }
        barrier();
        for (int y = 0; y < SIZE; y++) {
            for (int x = 0; x < SIZE; x++) {
                sum += weights[plane * channels + channel][y][x] * pixels[local.y + y][local.x + x];
            }
        }
        barrier();
    }

    ivec2 at = corner + local;
    if (inside(at)) {
        result[(plane * height + at.y) * width + at.x] = sum;
    }
}
