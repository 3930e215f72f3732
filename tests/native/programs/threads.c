/* Uses the pool of <module>_threads.h in every way that it allows. It prints "ok". */
#include <assert.h>
#include <stdio.h>

#include "m_threads.h"
#ifdef _WIN32
#include <windows.h> /* The header above declares some of its functions too. */
#define PAUSE() Sleep(5)
#else
#define PAUSE() halbuild_thread_nap(5000)
#endif

enum { MOST = 64 };

typedef struct job {
  halbuild_thread_pool *pool;
  uint32_t calls[MOST]; /* These are not atomic, so that a sanitizer sees a missing barrier. */
} job;

static void count(void *argument, uint32_t i) { ++((job *)argument)->calls[i]; }

static void count_each_once(halbuild_thread_pool *pool, uint32_t parts) {
  job own = {pool, {0}};
  halbuild_thread_pool_run(pool, count, &own, parts);
  for (uint32_t i = 0; i < MOST; ++i) assert(own.calls[i] == (i < parts));
}

static void call_again(void *pool, uint32_t i) {
  for (uint32_t parts = 0; parts < 20; ++parts) count_each_once((halbuild_thread_pool *)pool, parts + i);
}

/* It returns only if three threads are in it at once. */
static void meet(void *arrived, uint32_t i) {
  (void)i;
  __atomic_fetch_add((uint32_t *)arrived, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n((uint32_t *)arrived, __ATOMIC_RELAXED) < 3) halbuild_thread_yield();
}

int main(void) {
  assert(!halbuild_thread_pool_create(HALBUILD_MAX_THREADS + 1));
  halbuild_thread_pool_destroy(NULL);
  halbuild_thread_pool *on_each_core = halbuild_thread_pool_create(0);
  assert(halbuild_cores() > 0 && halbuild_thread_pool_size(on_each_core) == (uint32_t)halbuild_cores());
  halbuild_thread_pool_destroy(on_each_core);
  for (uint32_t threads = 1; threads <= 4; ++threads) {
    halbuild_thread_pool *pool = halbuild_thread_pool_create(threads);
    halbuild_thread_pool *callers = halbuild_thread_pool_create(3);
    assert(halbuild_thread_pool_size(pool) == threads);
    for (uint32_t parts = 0; parts <= MOST; ++parts) count_each_once(pool, parts);
    halbuild_thread_pool_run(pool, call_again, pool, 5);
    halbuild_thread_pool_run(callers, call_again, pool, 3);
    for (int round = 0; round < 4; ++round) {
      uint32_t arrived = 0;
      halbuild_thread_pool_run(callers, meet, &arrived, 3);
      if (round % 2) PAUSE(); /* The workers fall asleep. */
    }
    halbuild_thread_pool_destroy(callers);
    halbuild_thread_pool_destroy(pool);
  }
  puts("ok");
  return 0;
}
