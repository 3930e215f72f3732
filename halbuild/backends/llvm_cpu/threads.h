/* Written by halbuild. A pool of threads for CPU kernels, on POSIX threads or on Windows. */
#ifndef HALBUILD_THREAD_POOL_1
#define HALBUILD_THREAD_POOL_1

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#if !defined(_WIN32)
#include <pthread.h>
#include <sched.h>
#include <sys/select.h>
#include <unistd.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define HALBUILD_MAX_THREADS 1024u
#define HALBUILD_STACK_BYTES (8u << 20) /* This is enough for any shader. */

typedef struct halbuild_thread_pool halbuild_thread_pool;

/* A pool in which this many threads work, the caller included. With 0, there is one for each core
 * that the process may use. Returns NULL for more than HALBUILD_MAX_THREADS, or if the system has no
 * memory or thread left. */
static inline halbuild_thread_pool *halbuild_thread_pool_create(uint32_t threads);

/* How many threads work, the caller included. */
static inline uint32_t halbuild_thread_pool_size(const halbuild_thread_pool *pool);

/* Calls `task(argument, i)` once for each `i` below `parts`, and returns when all have returned. Any
 * thread may call it, and so may a task. While the pool is busy, the caller does its parts alone. */
static inline void halbuild_thread_pool_run(
    void *pool, void (*task)(void *argument, uint32_t i), void *argument, uint32_t parts);

/* Ends the threads and frees the pool, which must be idle. It may be NULL. */
static inline void halbuild_thread_pool_destroy(halbuild_thread_pool *pool);

/* The rest of this file is not for programs. */

${scheduler}
/* What differs between systems. A monitor is a lock with a condition variable. */
#if defined(_WIN32)
/* windows.h would give the program macros such as `min`, `near` and `small`, so kernel32's functions
 * are declared here, under names that cannot clash with it. */
#define HALBUILD_KERNEL32(result, name, parameters) result halbuild_##name parameters __asm__(#name)
HALBUILD_KERNEL32(void, AcquireSRWLockExclusive, (void *));
HALBUILD_KERNEL32(void, ReleaseSRWLockExclusive, (void *));
HALBUILD_KERNEL32(void, WakeConditionVariable, (void *));
HALBUILD_KERNEL32(int, SleepConditionVariableSRW, (void *, void *, uint32_t, uint32_t));
HALBUILD_KERNEL32(void *, CreateThread, (void *, size_t, uint32_t (*)(void *), void *, uint32_t, void *));
HALBUILD_KERNEL32(uint32_t, WaitForSingleObject, (void *, uint32_t));
HALBUILD_KERNEL32(int, CloseHandle, (void *));
HALBUILD_KERNEL32(int, SwitchToThread, (void));
HALBUILD_KERNEL32(uint32_t, GetActiveProcessorCount, (uint16_t));
#define HALBUILD_INFINITE 0xFFFFFFFFu
#define HALBUILD_STACK_SIZE_PARAM_IS_A_RESERVATION 0x10000u
#define HALBUILD_ALL_PROCESSOR_GROUPS 0xFFFFu

typedef void *halbuild_thread;
typedef struct halbuild_monitor { void *lock, *changed; } halbuild_monitor;

static inline int halbuild_monitor_open(halbuild_monitor *self) {
  self->lock = self->changed = NULL;
  return 1;
}
static inline void halbuild_monitor_close(halbuild_monitor *self) { (void)self; }
static inline void halbuild_monitor_lock(halbuild_monitor *self) {
  halbuild_AcquireSRWLockExclusive(&self->lock);
}
static inline void halbuild_monitor_unlock(halbuild_monitor *self) {
  halbuild_ReleaseSRWLockExclusive(&self->lock);
}
static inline void halbuild_monitor_signal(halbuild_monitor *self) {
  halbuild_WakeConditionVariable(&self->changed);
}
static inline void halbuild_monitor_wait(halbuild_monitor *self) {
  halbuild_SleepConditionVariableSRW(&self->changed, &self->lock, HALBUILD_INFINITE, 0);
}

static inline uint32_t halbuild_thread_main(void *scheduler) {
  halbuild_serve((halbuild_scheduler *)scheduler);
  return 0;
}

static inline int halbuild_thread_start(halbuild_thread *thread, halbuild_scheduler *scheduler) {
  *thread = halbuild_CreateThread(NULL, HALBUILD_STACK_BYTES, halbuild_thread_main, scheduler,
                                  HALBUILD_STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
  return *thread != NULL;
}

static inline void halbuild_thread_join(halbuild_thread thread) {
  halbuild_WaitForSingleObject(thread, HALBUILD_INFINITE);
  halbuild_CloseHandle(thread);
}

static inline int halbuild_thread_yield(void) { return !halbuild_SwitchToThread(); }

/* The shortest sleep can take 16 ms, which is longer than most runs. */
static inline int halbuild_thread_nap(uint32_t microseconds) {
  (void)microseconds;
  return halbuild_thread_yield();
}

static inline long halbuild_cores(void) {
  return (long)halbuild_GetActiveProcessorCount(HALBUILD_ALL_PROCESSOR_GROUPS);
}
#else
typedef pthread_t halbuild_thread;
typedef struct halbuild_monitor { pthread_mutex_t lock; pthread_cond_t changed; } halbuild_monitor;

static inline int halbuild_monitor_open(halbuild_monitor *self) {
  if (pthread_mutex_init(&self->lock, NULL)) return 0;
  if (!pthread_cond_init(&self->changed, NULL)) return 1;
  pthread_mutex_destroy(&self->lock);
  return 0;
}
static inline void halbuild_monitor_close(halbuild_monitor *self) {
  pthread_cond_destroy(&self->changed);
  pthread_mutex_destroy(&self->lock);
}
static inline void halbuild_monitor_lock(halbuild_monitor *self) { pthread_mutex_lock(&self->lock); }
static inline void halbuild_monitor_unlock(halbuild_monitor *self) { pthread_mutex_unlock(&self->lock); }
static inline void halbuild_monitor_signal(halbuild_monitor *self) { pthread_cond_signal(&self->changed); }
static inline void halbuild_monitor_wait(halbuild_monitor *self) {
  pthread_cond_wait(&self->changed, &self->lock);
}

static inline void *halbuild_thread_main(void *scheduler) {
  halbuild_serve((halbuild_scheduler *)scheduler);
  return NULL;
}

static inline int halbuild_thread_start(halbuild_thread *thread, halbuild_scheduler *scheduler) {
  pthread_attr_t attributes;
  int error;
  if (pthread_attr_init(&attributes)) return 0;
  error = pthread_attr_setstacksize(&attributes, HALBUILD_STACK_BYTES) ||
          pthread_create(thread, &attributes, halbuild_thread_main, scheduler);
  pthread_attr_destroy(&attributes);
  return !error;
}

static inline void halbuild_thread_join(halbuild_thread thread) { pthread_join(thread, NULL); }
static inline int halbuild_thread_yield(void) { return sched_yield(); }

/* Strict C99 hides usleep and nanosleep. */
static inline int halbuild_thread_nap(uint32_t microseconds) {
  struct timeval length = {0, (int)microseconds};
  return select(0, NULL, NULL, NULL, &length);
}

#ifdef __linux__
/* sched.h declares this only with _GNU_SOURCE. */
int halbuild_sched_getaffinity(int, size_t, void *) __asm__("sched_getaffinity");
#endif

/* A container or `taskset` may allow few of a machine's cores, and more threads would only wait. */
static inline long halbuild_cores(void) {
  long cores = 0;
#ifdef __linux__
  uint64_t allowed[HALBUILD_MAX_THREADS / 64] = {0};
  size_t i;
  if (!halbuild_sched_getaffinity(0, sizeof allowed, allowed))
    for (i = 0; i < sizeof allowed / sizeof *allowed; ++i) cores += __builtin_popcountll(allowed[i]);
#endif
  return cores ? cores : sysconf(_SC_NPROCESSORS_ONLN);
}
#endif

struct halbuild_thread_pool {
  halbuild_scheduler scheduler;
  halbuild_thread workers[HALBUILD_MAX_THREADS - 1];
  uint32_t worker_count, busy;
  /* The semaphore is made of these, since Apple's systems have no sem_init, and Windows enters the
   * kernel for each use of its own. A sleeper counts itself before it looks for a token, and a
   * poster adds its token before it looks for a sleeper, so one of them sees the other. */
  halbuild_monitor monitor;
  uint32_t tokens, sleepers;
};

static inline halbuild_thread_pool *halbuild_pool_of(void *semaphore) {
  return (halbuild_thread_pool *)(void *)((char *)semaphore - offsetof(halbuild_scheduler, semaphore));
}

static inline int halbuild_semaphore_try_wait(void *semaphore) {
  uint32_t *tokens = &halbuild_pool_of(semaphore)->tokens;
  uint32_t count = __atomic_load_n(tokens, __ATOMIC_SEQ_CST);
  while (count)
    if (__atomic_compare_exchange_n(tokens, &count, count - 1, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
      return 0;
  return -1;
}

static inline int halbuild_semaphore_wait(void *semaphore) {
  halbuild_thread_pool *pool = halbuild_pool_of(semaphore);
  halbuild_monitor_lock(&pool->monitor);
  __atomic_fetch_add(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
  while (halbuild_semaphore_try_wait(semaphore)) halbuild_monitor_wait(&pool->monitor);
  __atomic_fetch_sub(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
  halbuild_monitor_unlock(&pool->monitor);
  return 0;
}

static inline int halbuild_semaphore_post(void *semaphore) {
  halbuild_thread_pool *pool = halbuild_pool_of(semaphore);
  __atomic_fetch_add(&pool->tokens, 1, __ATOMIC_SEQ_CST);
  if (!__atomic_load_n(&pool->sleepers, __ATOMIC_SEQ_CST)) return 0;
  halbuild_monitor_lock(&pool->monitor); /* By now, a sleeper that found no token is waiting. */
  halbuild_monitor_unlock(&pool->monitor);
  halbuild_monitor_signal(&pool->monitor);
  return 0;
}

static inline halbuild_thread_pool *halbuild_thread_pool_create(uint32_t threads) {
  halbuild_thread_pool *pool;
  if (!threads) {
    const long cores = halbuild_cores();
    threads = cores < 1 ? 1 : cores < (long)HALBUILD_MAX_THREADS ? (uint32_t)cores : HALBUILD_MAX_THREADS;
  }
  if (threads > HALBUILD_MAX_THREADS) return NULL;
  pool = (halbuild_thread_pool *)calloc(1, sizeof *pool);
  if (!pool || !halbuild_monitor_open(&pool->monitor)) {
    free(pool);
    return NULL;
  }
  pool->scheduler.wait = halbuild_semaphore_wait;
  pool->scheduler.try_wait = halbuild_semaphore_try_wait;
  pool->scheduler.post = halbuild_semaphore_post;
  pool->scheduler.yield = halbuild_thread_yield;
  pool->scheduler.nap = halbuild_thread_nap;
  for (; pool->worker_count < threads - 1; ++pool->worker_count)
    if (!halbuild_thread_start(&pool->workers[pool->worker_count], &pool->scheduler)) {
      halbuild_thread_pool_destroy(pool);
      return NULL;
    }
  return pool;
}

static inline uint32_t halbuild_thread_pool_size(const halbuild_thread_pool *pool) {
  return pool->worker_count + 1;
}

typedef struct halbuild_task {
  void (*function)(void *, uint32_t);
  void *argument;
} halbuild_task;

static inline void halbuild_task_kernel(const halbuild_scheduled *step, uint32_t x, uint32_t y, uint32_t z) {
  const halbuild_task *task = (const halbuild_task *)step->constants;
  (void)y, (void)z;
  task->function(task->argument, x);
}

static inline void halbuild_thread_pool_run(
    void *pool, void (*task)(void *argument, uint32_t i), void *argument, uint32_t parts) {
  halbuild_thread_pool *self = (halbuild_thread_pool *)pool;
  const halbuild_task call = {task, argument};
  const halbuild_scheduled step = {NULL, NULL, &call, {parts, 1, 1}, halbuild_task_kernel, 1, 0, parts, 0};
  uint32_t i;
  if (parts > 1 && !__atomic_exchange_n(&self->busy, 1, __ATOMIC_ACQUIRE)) {
    halbuild_schedule(&self->scheduler, &step, parts,
                      parts - 1 < self->worker_count ? parts - 1 : self->worker_count, NULL);
    __atomic_store_n(&self->busy, 0, __ATOMIC_RELEASE);
  } else {
    for (i = 0; i < parts; ++i) task(argument, i);
  }
}

static inline void halbuild_thread_pool_destroy(halbuild_thread_pool *pool) {
  uint32_t i;
  if (!pool) return;
  pool->scheduler.closing = 1;
  for (i = 0; i < pool->worker_count; ++i) halbuild_semaphore_post(pool->scheduler.semaphore);
  for (i = 0; i < pool->worker_count; ++i) halbuild_thread_join(pool->workers[i]);
  halbuild_monitor_close(&pool->monitor);
  free(pool);
}

#ifdef __cplusplus
}
#endif
#endif
