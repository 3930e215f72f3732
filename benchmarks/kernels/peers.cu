// The kernels of glsl/, line for line, in CUDA C++. They take halbuild's parameters (a pointer and
// a size for each buffer, then the push constants), so that the same code launches and times both.

#include <cstdint>

#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads) void
#define IN(type, name) const type *__restrict__ name, uint64_t
#define OUT(type, name) type *__restrict__ name, uint64_t
#define GLOBAL(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)

KERNEL(256) saxpy(IN(float, x), IN(float, y), OUT(float, result), unsigned n, float a) {
    unsigned i = GLOBAL(x);
    if (i < n) result[i] = a * x[i] + y[i];
}

KERNEL(256) grid_stride(IN(float, x), IN(float, y), OUT(float, result), unsigned n, float slope) {
    for (unsigned i = GLOBAL(x); i < n; i += gridDim.x * blockDim.x) {
        float sum = x[i] + y[i];
        result[i] = sum > 0 ? sum : slope * sum;
    }
}

__device__ float wave(float v) { return sinf(v) * expf(-v * v) + v * tanhf(logf(1 + expf(v))); }

KERNEL(256) transcendental(IN(float4, x), OUT(float4, result), unsigned quads) {
    unsigned i = GLOBAL(x);
    if (i >= quads) return;
    float4 v = x[i];
    result[i] = make_float4(wave(v.x), wave(v.y), wave(v.z), wave(v.w));
}

KERNEL(256) dequantise(IN(int8_t, quants), IN(float, scales), OUT(float, result), unsigned n) {
    unsigned i = GLOBAL(x);
    if (i < n) result[i] = quants[i] * scales[i / 32];
}

KERNEL(256) tree_reduce(IN(float, x), OUT(float, result), unsigned n) {
    __shared__ float partial[256];
    unsigned t = threadIdx.x, i = blockIdx.x * 512 + t;
    partial[t] = (i < n ? x[i] : 0) + (i + 256 < n ? x[i + 256] : 0);
    __syncthreads();
    for (unsigned step = 128; step > 0; step >>= 1) {
        if (t < step) partial[t] += partial[t + step];
        __syncthreads();
    }
    if (t == 0) result[blockIdx.x] = partial[0];
}

__device__ float warp_sum(float sum) {
    for (int mask = 16; mask > 0; mask >>= 1) sum += __shfl_xor_sync(~0u, sum, mask);
    return sum;
}

KERNEL(256) subgroup_reduce(IN(float, x), OUT(float, result), unsigned columns) {
    __shared__ float partial[8];
    unsigned t = threadIdx.x, row = blockIdx.x;
    float sum = 0;
    for (unsigned i = t; i < columns; i += 256) sum += x[row * columns + i];
    sum = warp_sum(sum);
    if (t % 32 == 0) partial[t / 32] = sum;
    __syncthreads();
    if (t < 32) {
        sum = warp_sum(t < 8 ? partial[t] : 0);
        if (t == 0) result[row] = sum;
    }
}

KERNEL(128) layer_norm(IN(float, x), IN(float, gain), OUT(float, result), unsigned columns) {
    __shared__ float2 partial[128];
    unsigned t = threadIdx.x, start = blockIdx.x * columns;
    float2 moments = {0, 0};
    for (unsigned i = t; i < columns; i += 128) {
        float v = x[start + i];
        moments.x += v, moments.y += v * v;
    }
    partial[t] = moments;
    __syncthreads();
    for (unsigned step = 64; step > 0; step >>= 1) {
        if (t < step) partial[t].x += partial[t + step].x, partial[t].y += partial[t + step].y;
        __syncthreads();
    }
    float mean = partial[0].x / columns;
    float scale = rsqrtf(partial[0].y / columns - mean * mean + 1e-5f);
    for (unsigned i = t; i < columns; i += 128) {
        result[start + i] = (x[start + i] - mean) * scale * gain[i];
    }
}

KERNEL(256) matmul_naive(IN(float, a), IN(float, b), OUT(float, result), unsigned n) {
    unsigned column = GLOBAL(x), row = GLOBAL(y);
    if (row >= n || column >= n) return;
    float sum = 0;
    for (unsigned k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    result[row * n + column] = sum;
}

KERNEL(256) matmul_tiled(IN(float, a), IN(float, b), OUT(float, result), unsigned n) {
    __shared__ float left[16][16], right[16][16];
    unsigned column = GLOBAL(x), row = GLOBAL(y), x = threadIdx.x, y = threadIdx.y;
    float sum = 0;
    for (unsigned start = 0; start < n; start += 16) {
        left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        right[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (unsigned k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    if (row < n && column < n) result[row * n + column] = sum;
}

KERNEL(256) stencil(IN(float, heat), OUT(float, result), unsigned n) {
    unsigned x = GLOBAL(x), y = GLOBAL(y), i = y * n + x;
    if (x >= n || y >= n) return;
    float value = heat[i];
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
        value += 0.2f * (heat[i - 1] + heat[i + 1] + heat[i - n] + heat[i + n] - 4 * value);
    }
    result[i] = value;
}

KERNEL(256) scan(IN(unsigned, x), OUT(unsigned, result), unsigned n) {
    __shared__ unsigned sums[256];
    unsigned t = threadIdx.x, i = GLOBAL(x);
    sums[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (unsigned step = 1; step < 256; step *= 2) {
        unsigned earlier = t >= step ? sums[t - step] : 0;
        __syncthreads();
        sums[t] += earlier;
        __syncthreads();
    }
    if (i < n) result[i] = sums[t];
}

KERNEL(256) histogram(IN(unsigned, x), OUT(unsigned, result), unsigned n) {
    __shared__ unsigned bins[256];
    unsigned t = threadIdx.x, start = blockIdx.x * 4096;
    bins[t] = 0;
    __syncthreads();
    for (unsigned i = start + t; i < min(start + 4096, n); i += 256) atomicAdd(&bins[x[i] & 255], 1);
    __syncthreads();
    atomicAdd(&result[t], bins[t]);
}

KERNEL(256) mandelbrot(OUT(unsigned, result), unsigned n, unsigned limit) {
    unsigned x = GLOBAL(x), y = GLOBAL(y), steps = 0;
    if (x >= n || y >= n) return;
    float cx = x * (3.0f / n) - 2, cy = y * (3.0f / n) - 1.5f, zx = 0, zy = 0;
    for (; steps < limit && zx * zx + zy * zy < 4; steps++) {
        float next = zx * zx - zy * zy + cx;
        zy = 2 * zx * zy + cy, zx = next;
    }
    result[y * n + x] = steps;
}
