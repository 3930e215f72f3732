layout(constant_id = 1) const int WINDOW_W = 3;
layout(constant_id = 2) const int WINDOW_H = 3;
layout(constant_id = 3) const int STRIDE = 1;
layout(constant_id = 4) const int DILATION = 1;

bool window_tap(uvec2 at, ivec2 tap, uvec2 size, out uvec2 source) {
    const ivec2 padding = ivec2(WINDOW_W, WINDOW_H) / 2 * DILATION;
    const ivec2 position = ivec2(at) * STRIDE + tap * DILATION - padding;
    source = uvec2(clamp(position, ivec2(0), ivec2(size) - 1));
    return all(equal(ivec2(source), position));
}
