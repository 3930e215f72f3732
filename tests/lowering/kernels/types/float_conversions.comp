#version 460
// Between floating-point widths, and reinterpreting bits.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 32) in;
#include "harness.glsl"

spirv_instruction(id = 116) float quantize_to_half(float x);

void main() {
    float x = real(0) * 1000.0;
    float16_t h = uint16BitsToFloat16(uint16_t(word(1) & 0xBFFFu | 0x0400u));
    double d = double(real(2)) * real(3);
    same(double(x));
    same(float(h));
    same(double(h));
    near(float16_t(x));
    near(float16_t(d));
    near(float(d));
    same(float16_t(float(h) * 2.0));
    roughly(quantize_to_half(x));
    same(floatBitsToUint(quantize_to_half(x)) & 0x1FFFu);
    same(vec2(x > 0.0, bool(quarter(4))));

    same(float16BitsToInt16(h));
    same(floatBitsToInt(x));
    same(doubleBitsToUint64(double(x)));
    same(int64BitsToDouble(int64_t(word(5)) << 20 | 0x4000000000000000l));
    same(unpack8(word(6)));
    same(unpack16(int(word(6))));
    same(unpack16(pack64(word4(6).xy)));
    same(unpack32(pack64(u16vec4(word4(6)))));
    same(pack32(i8vec4(word4(6))));
    same(pack16(u8vec2(word4(6))));
    same(packFloat2x16(f16vec2(h, -h)));
    same(unpackFloat2x16(word(7) & 0xBFFFBFFFu | 0x04000400u));
}
