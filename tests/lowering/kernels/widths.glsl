// The types of a kernel that is built once for each WIDTH.
#define INT PASTE(PASTE(int, WIDTH), _t)
#define UINT PASTE(PASTE(uint, WIDTH), _t)
#define REAL PASTE(PASTE(float, WIDTH), _t)
#define IVEC(n) PASTE(PASTE(i, WIDTH), PASTE(vec, n))
#define UVEC(n) PASTE(PASTE(u, WIDTH), PASTE(vec, n))
#define VEC(n) PASTE(PASTE(f, WIDTH), PASTE(vec, n))
#define MAT(n) PASTE(PASTE(f, WIDTH), PASTE(mat, n))
#define FRACTION_BITS (WIDTH == 16 ? 10 : WIDTH == 32 ? 23 : 52)

UINT bits(uint k) {
#if WIDTH == 64
    return pack64(uvec2(word(k), word(k + 16)));
#else
    return UINT(word(k));
#endif
}
