int dot_bytes(int x, int y) {
    const ivec4 products = ivec4(unpack8(x)) * ivec4(unpack8(y));
    return products.x + products.y + products.z + products.w;
}

int requantize(vec4 v, out float scale) {
    scale = max(max(abs(v.x), abs(v.y)), max(abs(v.z), abs(v.w))) / 127.0;
    return pack32(i8vec4(round(scale == 0.0 ? v : v / scale)));
}
