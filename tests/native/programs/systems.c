/* Runs the kernels of test_systems.py on each target that the CPU can run, on a thread pool. */
#include <assert.h>
#include <math.h>
#include <stdio.h>

#include "m_cpu.h"
#include "m_threads.h"
#include "n_cpu.h"

enum { N = 64, PARTS = 8 };

static float x[N] __attribute__((aligned(16))), y[N] __attribute__((aligned(16)));

static void share(void *argument, uint32_t i) {
  const m_push_mix push = {N};
  (void)argument;
  assert(!m_run_mix(halbuild_part(halbuild_workload(N, 1, 1), i, PARTS), x, sizeof x, y, sizeof y, push));
}

static void print(const char *name) {
  printf("%s", name);
  for (int i = 0; i < N; ++i) printf(" %.9g", (double)y[i]);
  printf("\n");
}

int main(void) {
  halbuild_thread_pool *pool = halbuild_thread_pool_create(3);
  const halbuild_cpu_target *target;
  for (int i = 0; i < N; ++i) x[i] = floorf((float)(i - 20) * 370.5f) / 1024;
  printf("%s\n", m_cpu_find("mix")->target->name);
  for (target = m_cpu_library.targets; target->name; ++target) {
    if (m_cpu_force(target->name)) continue;
    halbuild_thread_pool_run(pool, share, NULL, PARTS);
    print(target->name);
  }
  assert(!n_run_fill(halbuild_workgroups(1, 1, 1), x, 20, y, sizeof y));
  print("fill");
  halbuild_thread_pool_destroy(pool);
  return 0;
}
