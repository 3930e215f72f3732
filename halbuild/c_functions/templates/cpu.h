/* Written by halbuild. It runs the module's functions on the CPU. Link the static library. */
#ifndef HALBUILD_ON_CPU_${m}
#define HALBUILD_ON_CPU_${m}

#include "${m}_cpu.h"
#include "${m}_functions.h"
#ifndef HALBUILD_NO_THREAD_POOL /* Define it to do without the system's threads. */
#include "${m}_threads.h"
#endif

#ifndef HALBUILD_CPU_DRIVER_1
#define HALBUILD_CPU_DRIVER_1

${driver}
#endif

/* Runs on the caller's threads. With NULL, each call runs on the thread that makes it. */
static inline halbuild_result ${m}_attach_cpu(
    halbuild_module **out, const halbuild_threads *threads) {
  halbuild_cpu_driver cpu = {${m}_cpu_find, {NULL, NULL, 1}, NULL, NULL, NULL, NULL};
  if (threads) cpu.threads = *threads;
  return halbuild_open(out, &${m}_contents, sizeof cpu, halbuild_cpu_start, &cpu);
}

#ifndef HALBUILD_NO_THREAD_POOL
/* Runs on a pool of so many threads, the caller included. With 0, there is one for each core. */
static inline halbuild_result ${m}_open_cpu(halbuild_module **out, uint32_t threads) {
  HALBUILD_TRY(${m}_attach_cpu(out, NULL));
  return (*out)->opened = halbuild_cpu_start_pool(*out, threads);
}
#endif

#endif
