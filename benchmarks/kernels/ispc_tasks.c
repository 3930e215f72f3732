// The task system that ISPC leaves to its user, on the same OpenMP threads as peers.c.
// A launch runs at once, and peers.ispc has one in each call.

#include <stdint.h>

int omp_get_max_threads(void), omp_get_thread_num(void);

typedef void Task(void *data, int thread, int threads, int task, int tasks, int x, int y, int z,
                  int width, int height, int depth);

void *ISPCAlloc(void **handle, int64_t size, int32_t alignment) {
    static _Alignas(256) char arguments[1024];
    return *handle = arguments;
}

void ISPCLaunch(void **handle, Task *run, void *data, int count, int height, int depth) {
    int threads = omp_get_max_threads();
#pragma omp parallel for schedule(dynamic, count / (16 * threads) + 1)
    for (int n = 0; n < count; n++) {
        run(data, omp_get_thread_num(), threads, n, count, n, 0, 0, count, 1, 1);
    }
}

void ISPCSync(void *handle) {}
