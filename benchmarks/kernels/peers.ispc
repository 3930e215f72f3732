// The GLSL kernels' algorithms in ISPC. Where a workgroup shares memory, it is a task with an array.
// Elsewhere a task is a row or a run of elements, which suits a CPU better than a square tile.
// The parameters are those of peers.c, and ispc_tasks.c runs the tasks.

#define IN const uniform float *uniform
#define OUT uniform float *uniform
#define RUN 4096
#define RUNS(n) ((n + RUN - 1) / RUN)
#define EACH_OF_RUN(i, n) foreach (i = taskIndex * RUN ... min((uniform int)(taskIndex + 1) * RUN, n))

task void saxpy_run(IN x, IN y, OUT result, uniform int n, uniform float a) {
    EACH_OF_RUN(i, n) result[i] = a * x[i] + y[i];
}

export void saxpy(IN x, IN y, OUT result, uniform int n, uniform float a) {
    launch[RUNS(n)] saxpy_run(x, y, result, n, a);
}

task void grid_stride_run(IN x, IN y, OUT result, uniform int n, uniform float slope) {
    EACH_OF_RUN(i, n) {
        float sum = x[i] + y[i];
        result[i] = select(sum > 0, sum, slope * sum);
    }
}

export void grid_stride(IN x, IN y, OUT result, uniform int n, uniform float slope) {
    launch[RUNS(n)] grid_stride_run(x, y, result, n, slope);
}

// This version of ISPC has no tanh. The argument here is never negative.
static inline float tanh_of_positive(float x) { return 1 - 2 / (exp(2 * x) + 1); }

task void transcendental_run(IN x, OUT result, uniform int n) {
    EACH_OF_RUN(i, n) {
        float v = x[i];
        result[i] = sin(v) * exp(-v * v) + v * tanh_of_positive(log(1 + exp(v)));
    }
}

export void transcendental(IN x, OUT result, uniform int quads) {
    launch[RUNS(4 * quads)] transcendental_run(x, result, 4 * quads);
}

task void dequantise_run(const uniform int8 *uniform quants, IN scales, OUT result, uniform int n) {
    uniform int first = taskIndex * RUN;
    for (uniform int start = first; start < min(first + RUN, n); start += 32) {
        uniform float scale = scales[start / 32];
        foreach (i = 0 ... 32) result[start + i] = quants[start + i] * scale;
    }
}

export void dequantise(const uniform int8 *uniform quants, IN scales, OUT result, uniform int n) {
    launch[RUNS(n)] dequantise_run(quants, scales, result, n);
}

static inline uniform float tree_sum(OUT partial, uniform int count) {
    for (uniform int step = count / 2; step > 0; step >>= 1) {
        foreach (t = 0 ... step) partial[t] += partial[t + step];
    }
    return partial[0];
}

task void tree_reduce_group(IN x, OUT result) {
    uniform float partial[256];
    uniform int start = taskIndex * 512;
    foreach (t = 0 ... 256) partial[t] = x[start + t] + x[start + t + 256];
    result[taskIndex] = tree_sum(partial, 256);
}

export void tree_reduce(IN x, OUT result, uniform int n) {
    launch[n / 512] tree_reduce_group(x, result);
}

// The gang is the subgroup, and one is enough for a row.
task void subgroup_reduce_row(IN x, OUT result, uniform int columns) {
    uniform int start = taskIndex * columns;
    float sum = 0;
    foreach (i = 0 ... columns) sum += x[start + i];
    result[taskIndex] = reduce_add(sum);
}

export void subgroup_reduce(IN x, OUT result, uniform int columns, uniform int rows) {
    launch[rows] subgroup_reduce_row(x, result, columns);
}

task void layer_norm_row(IN x, IN gain, OUT result, uniform int columns) {
    uniform int start = taskIndex * columns;
    uniform float sums[128], squares[128];
    foreach (t = 0 ... 128) sums[t] = squares[t] = 0;
    for (uniform int done = 0; done < columns; done += 128) {
        foreach (t = 0 ... min(128, columns - done)) {
            float v = x[start + done + t];
            sums[t] += v;
            squares[t] += v * v;
        }
    }
    uniform float mean = tree_sum(sums, 128) / columns;
    uniform float scale = rsqrt(tree_sum(squares, 128) / columns - mean * mean + 1e-5f);
    foreach (i = 0 ... columns) result[start + i] = (x[start + i] - mean) * scale * gain[i];
}

export void layer_norm(IN x, IN gain, OUT result, uniform int columns, uniform int rows) {
    launch[rows] layer_norm_row(x, gain, result, columns);
}

task void matmul_naive_rows(IN a, IN b, OUT result, uniform int n) {
    for (uniform int left = 0; left < n; left += programCount) {
        for (uniform int row = taskIndex * 16; row < taskIndex * 16 + 16; row++) {
            foreach (column = left ... min(left + programCount, n)) {
                float sum = 0;
                for (uniform int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
                result[row * n + column] = sum;
            }
        }
    }
}

export void matmul_naive(IN a, IN b, OUT result, uniform int n) {
    launch[n / 16] matmul_naive_rows(a, b, result, n);
}

task void matmul_tiled_group(IN a, IN b, OUT result, uniform int n) {
    uniform float left[16][16], right[16][16], sums[16][16];
    uniform int column = taskIndex % (n / 16) * 16, row = taskIndex / (n / 16) * 16;
    foreach (y = 0 ... 16, x = 0 ... 16) sums[y][x] = 0;
    for (uniform int start = 0; start < n; start += 16) {
        foreach (y = 0 ... 16, x = 0 ... 16) {
            left[y][x] = a[(row + y) * n + start + x];
            right[y][x] = b[(start + y) * n + column + x];
        }
        for (uniform int y = 0; y < 16; y++) {
            foreach (x = 0 ... 16) {
                float sum = sums[y][x];
                for (uniform int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
                sums[y][x] = sum;
            }
        }
    }
    foreach (y = 0 ... 16, x = 0 ... 16) result[(row + y) * n + column + x] = sums[y][x];
}

export void matmul_tiled(IN a, IN b, OUT result, uniform int n) {
    launch[n / 16 * (n / 16)] matmul_tiled_group(a, b, result, n);
}

task void stencil_row(IN heat, OUT result, uniform int n) {
    uniform int y = taskIndex;
    IN h = heat + y * n;
    OUT r = result + y * n;
    if (y == 0 || y == n - 1) {
        foreach (x = 0 ... n) r[x] = h[x];
        return;
    }
    r[0] = h[0];
    r[n - 1] = h[n - 1];
    foreach (x = 1 ... n - 1) {
        r[x] = h[x] + 0.2f * (h[x - 1] + h[x + 1] + h[x - n] + h[x + n] - 4 * h[x]);
    }
}

export void stencil(IN heat, OUT result, uniform int n) { launch[n] stencil_row(heat, result, n); }

task void scan_group(const uniform int *uniform x, uniform int *uniform result) {
    uniform int sums[256], earlier[256], start = taskIndex * 256;
    foreach (t = 0 ... 256) sums[t] = x[start + t];
    for (uniform int step = 1; step < 256; step *= 2) {
        foreach (t = 0 ... 256) earlier[t] = sums[t];
        foreach (t = step ... 256) sums[t] += earlier[t - step];
    }
    foreach (t = 0 ... 256) result[start + t] = sums[t];
}

export void scan(const uniform int *uniform x, uniform int *uniform result, uniform int n) {
    launch[n / 256] scan_group(x, result);
}

task void histogram_group(const uniform int *uniform x, uniform int *uniform result, uniform int n) {
    uniform int bins[256];
    foreach (t = 0 ... 256) bins[t] = 0;
    // This is quicker than atomic_add_local, which takes the lanes in turn too.
    for (uniform int i = taskIndex * RUN; i < min((uniform int)(taskIndex + 1) * RUN, n); i++) {
        bins[x[i] & 255]++;
    }
    for (uniform int t = 0; t < 256; t++) atomic_add_global(&result[t], bins[t]);
}

export void histogram(const uniform int *uniform x, uniform int *uniform result, uniform int n) {
    launch[RUNS(n)] histogram_group(x, result, n);
}

task void mandelbrot_row(uniform int *uniform result, uniform int n, uniform int limit) {
    uniform int y = taskIndex;
    foreach (x = 0 ... n) {
        float cx = x * (3.0f / n) - 2, cy = y * (3.0f / n) - 1.5f, zx = 0, zy = 0;
        int steps = 0;
        for (; and(steps < limit, zx * zx + zy * zy < 4); steps++) {
            unmasked {
                float next = zx * zx - zy * zy + cx;
                zy = 2 * zx * zy + cy;
                zx = next;
            }
        }
        result[y * n + x] = steps;
    }
}

export void mandelbrot(uniform int *uniform result, uniform int n, uniform int limit) {
    launch[n] mandelbrot_row(result, n, limit);
}
