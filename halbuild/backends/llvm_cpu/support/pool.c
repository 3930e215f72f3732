/* The thread pool that every shared library has for the Python runtime. halbuild/host/thread_pool.py
 * makes the threads, and halbuild/runtime/local/ fills the tables.
 *
 * Builds take pool.ll, so that they need no C compiler. After an edit here or in scheduler.h, run
 * `python -m scripts.pool`. A runtime may meet a library of any release, so the functions'
 * signatures and the structs' layouts must stay as they are. */
#include <halbuild/kernel.h>
#include <stddef.h>

#include "scheduler.h"

#define TIMER_MICROSECONDS 50000
#define ZERO_BYTES 65536

/* Python handles signals on its main thread, and only when that thread asks. A timer thread tells it
 * when to ask, so that between workgroups each thread has only a flag to look at. The timer rings
 * once for each token, and so sleeps for good when nothing runs. */
typedef struct signals {
  void *(*PyEval_SaveThread)(void);
  void (*PyEval_RestoreThread)(void *);
  int (*PyErr_CheckSignals)(void);
  void *pthread_self; /* Only older libraries use this and `main_thread`. */
  halbuild_scheduler *scheduler;
  void *main_thread, *python_thread;
  uint32_t rung;
  uint64_t semaphore[16];
} signals;

_Static_assert(offsetof(halbuild_scheduler, semaphore) == 40 && sizeof(halbuild_scheduler) <= 296, "");
_Static_assert(offsetof(halbuild_scheduled, kernel) == sizeof(halbuild_dispatch), "");
_Static_assert(sizeof(halbuild_scheduled) == 80 && sizeof(signals) == 192, "");

/* The caller may flush denormals or round another way, and a worker inherits the mode of the thread
 * that made it, so each sets the default mode. These are in <architecture>/float_mode.ll. */
#pragma GCC visibility push(hidden)
__attribute__((nothrow)) uint64_t reset_float_mode(void) __asm__("halbuild.float_mode.reset");
__attribute__((nothrow)) void restore_float_mode(uint64_t) __asm__("halbuild.float_mode.restore");
#pragma GCC visibility pop

/* The start routine of a worker thread. */
void *halbuild_pool_serve(halbuild_scheduler *scheduler) {
  reset_float_mode();
  halbuild_serve(scheduler);
  return NULL;
}

/* The start routine of the timer thread. */
void *halbuild_pool_timer(signals *self) {
  for (;;) {
    __atomic_store_n(&self->rung, 1, __ATOMIC_RELAXED);
    self->scheduler->wait(self->semaphore);
    self->scheduler->nap(TIMER_MICROSECONDS);
  }
}

/* Has the timer ring again, unless it is about to. */
static void set_timer(signals *self) {
  if (__atomic_exchange_n(&self->rung, 0, __ATOMIC_RELAXED)) self->scheduler->post(self->semaphore);
}

/* If a handler raises an exception, the flag stays set, so that this thread stops too. */
static int handler_raises(void *context) {
  signals *self = context;
  self->PyEval_RestoreThread(self->python_thread);
  const int raised = self->PyErr_CheckSignals();
  self->PyEval_SaveThread();
  if (!raised) set_timer(self);
  return raised;
}

__attribute__((noinline)) static void run(
    halbuild_scheduler *scheduler, const halbuild_scheduled *steps, uint64_t tickets, uint64_t helpers,
    const halbuild_watch *watch) {
  const uint64_t float_mode = reset_float_mode();
  halbuild_schedule(scheduler, steps, tickets, helpers, watch);
  restore_float_mode(float_mode);
}

void halbuild_pool_run(
    halbuild_scheduler *scheduler, const halbuild_scheduled *steps, uint64_t tickets, uint64_t helpers) {
  run(scheduler, steps, tickets, helpers, NULL);
}

/* The same for Python's main thread, which holds the GIL. If a signal's handler raises an exception,
 * no further workgroup starts, and this returns with the exception set. */
void halbuild_pool_run_interruptibly(
    halbuild_scheduler *scheduler, const halbuild_scheduled *steps, uint64_t tickets, uint64_t helpers,
    signals *self) {
  const halbuild_watch watch = {&self->rung, handler_raises, self};
  self->python_thread = self->PyEval_SaveThread();
  set_timer(self);
  run(scheduler, steps, tickets, helpers, &watch);
  self->PyEval_RestoreThread(self->python_thread);
}

/* Fills its one binding with zeros. */
HALBUILD_KERNEL(halbuild_pool_zero) {
  const uint64_t start = (uint64_t)group_x * ZERO_BYTES, left = HALBUILD_BINDING_BYTES(0) - start;
  __builtin_memset((char *)HALBUILD_BINDING(0) + start, 0, left < ZERO_BYTES ? left : ZERO_BYTES);
}
