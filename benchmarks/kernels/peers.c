// Each kernel's job as a C programmer would do it: plain loops in the order that suits a CPU.
// The parameters are the buffers, the push constants, and the number of workgroups along x.

#include <stdint.h>

#define IN const float *restrict
#define OUT float *restrict

// clang vectorises neither calls of SLEEF nor a loop that lanes leave early, so two kernels use
// the machine's vectors by name. SLEEF's functions are its quickest that are right to 3.5 ULP.
#if __AVX512F__
#define LANES 16
#define SLEEF(name, ulp) Sleef_##name##16_u##ulp
#elif __AVX__
#define LANES 8
#define SLEEF(name, ulp) Sleef_##name##8_u##ulp
#else
#define LANES 4
#define SLEEF(name, ulp) Sleef_##name##4_u##ulp
#endif
typedef float Floats __attribute__((ext_vector_type(LANES)));
typedef int Ints __attribute__((ext_vector_type(LANES)));

void saxpy(IN x, IN y, OUT result, int n, float a, int groups) {
#pragma omp parallel for
    for (int i = 0; i < n; i++) result[i] = a * x[i] + y[i];
}

void grid_stride(IN x, IN y, OUT result, int n, float slope, int groups) {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        float sum = x[i] + y[i];
        result[i] = sum > 0 ? sum : slope * sum;
    }
}

float sqrtf(float);
Floats SLEEF(sinf, 35)(Floats), SLEEF(logf, 35)(Floats), SLEEF(tanhf, 35)(Floats);
Floats SLEEF(expf, 10)(Floats);

void transcendental(const Floats *restrict x, Floats *restrict result, int quads, int groups) {
#pragma omp parallel for
    for (int i = 0; i < 4 * quads / LANES; i++) {
        Floats v = x[i], soft = SLEEF(logf, 35)(1 + SLEEF(expf, 10)(v));
        result[i] = SLEEF(sinf, 35)(v) * SLEEF(expf, 10)(-v * v) + v * SLEEF(tanhf, 35)(soft);
    }
}

void dequantise(const int8_t *restrict quants, IN scales, OUT result, int n, int groups) {
#pragma omp parallel for
    for (int block = 0; block < n / 32; block++) {
        // Left alone, clang unrolls this loop and vectorises the outer one, with scatters.
#pragma clang loop unroll(disable) vectorize(enable)
        for (int i = 0; i < 32; i++) result[32 * block + i] = quants[32 * block + i] * scales[block];
    }
}

void subgroup_reduce(IN x, OUT result, int columns, int rows) {
#pragma omp parallel for
    for (int row = 0; row < rows; row++) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < columns; i++) sum += x[row * columns + i];
        result[row] = sum;
    }
}

void tree_reduce(IN x, OUT result, int n, int groups) { subgroup_reduce(x, result, 512, n / 512); }

void layer_norm(IN x, IN gain, OUT result, int columns, int rows) {
#pragma omp parallel for
    for (int row = 0; row < rows; row++) {
        const float *v = x + row * columns;
        float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
        for (int i = 0; i < columns; i++) sum += v[i], squares += v[i] * v[i];
        float mean = sum / columns, scale = 1 / sqrtf(squares / columns - mean * mean + 1e-5f);
        for (int i = 0; i < columns; i++) result[row * columns + i] = (v[i] - mean) * scale * gain[i];
    }
}

void matmul_naive(IN a, IN b, OUT result, int n, int groups) {
#pragma omp parallel for
    for (int row = 0; row < n; row++) {
        for (int j = 0; j < n; j++) result[row * n + j] = 0;
        for (int k = 0; k < n; k++) {
            for (int j = 0; j < n; j++) result[row * n + j] += a[row * n + k] * b[k * n + j];
        }
    }
}

void matmul_tiled(IN a, IN b, OUT result, int n, int groups) { matmul_naive(a, b, result, n, groups); }

void stencil(IN heat, OUT result, int n, int groups) {
#pragma omp parallel for
    for (int y = 0; y < n; y++) {
        const float *h = heat + y * n;
        float *r = result + y * n;
        if (y == 0 || y == n - 1) {
            for (int x = 0; x < n; x++) r[x] = h[x];
            continue;
        }
        r[0] = h[0], r[n - 1] = h[n - 1];
        for (int x = 1; x < n - 1; x++) {
            r[x] = h[x] + 0.2f * (h[x - 1] + h[x + 1] + h[x - n] + h[x + n] - 4 * h[x]);
        }
    }
}

void scan(const uint32_t *restrict x, uint32_t *restrict result, int n, int groups) {
#pragma omp parallel for
    for (int start = 0; start < n; start += 256) {
        uint32_t sum = 0;
        for (int i = start; i < start + 256; i++) result[i] = sum += x[i];
    }
}

void histogram(const uint32_t *restrict x, uint32_t *restrict result, int n, int groups) {
#pragma omp parallel for reduction(+ : result[:256])
    for (int i = 0; i < n; i++) result[x[i] & 255]++;
}

void mandelbrot(Ints *restrict result, int n, int limit, int groups) {
#pragma omp parallel for schedule(dynamic)
    for (int y = 0; y < n; y++) {
        for (int x = 0; x < n; x += LANES) {
            Floats cx, cy = y * (3.0f / n) - 1.5f, zx = 0, zy = 0;
            for (int lane = 0; lane < LANES; lane++) cx[lane] = (x + lane) * (3.0f / n) - 2;
            Ints steps = 0;
            for (int step = 0; step < limit; step++) {
                Ints inside = zx * zx + zy * zy < 4; // A point that has left never comes back.
                if (!__builtin_reduce_or(inside)) break;
                Floats next = zx * zx - zy * zy + cx;
                zy = 2 * zx * zy + cy, zx = next, steps -= inside;
            }
            result[(y * n + x) / LANES] = steps;
        }
    }
}
