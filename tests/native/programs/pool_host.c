/* Does for pool.c what the Python runtime does, so that ThreadSanitizer can watch. It prints "ok". */
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "pool.c"

enum { WIDTH = 5, HEIGHT = 3, DEPTH = 2, CELLS = WIDTH * HEIGHT * DEPTH, STEPS = 8, WORKERS = 3 };

static halbuild_scheduler scheduler;
static signals python;
static uint32_t cells[2][CELLS];
static int checks, raise_at;

uint64_t reset_float_mode(void) { return 0; }
void restore_float_mode(uint64_t mode) { (void)mode; }
static int wait_for(void *semaphore) { return sem_wait(semaphore); }
static int try_wait(void *semaphore) { return sem_trywait(semaphore); }
static int post(void *semaphore) { return sem_post(semaphore); }
static void *save_thread(void) { return &checks; }
static void restore_thread(void *thread) { assert(thread == &checks); }
static int check_signals(void) { return ++checks == raise_at ? -1 : 0; }
static void *serve(void *argument) { return halbuild_pool_serve(argument); }
static void *timer(void *argument) { return halbuild_pool_timer(argument); }

/* Each workgroup reads what another wrote in the step before. */
static void add_one(const halbuild_scheduled *step, uint32_t x, uint32_t y, uint32_t z) {
  const uint32_t i = (z * HEIGHT + y) * WIDTH + x, *from = step->constants;
  ((uint32_t *)step->bindings)[i] = from[CELLS - 1 - i] + 1;
  if (!i) sched_yield();
}

static void idle(const halbuild_scheduled *step, uint32_t x, uint32_t y, uint32_t z) {
  (void)step, (void)x, (void)y, (void)z;
  usleep(1000);
}

static void run_chain(uint64_t per_ticket, uint64_t helpers) {
  const uint64_t tickets = (CELLS + per_ticket - 1) / per_ticket;
  halbuild_scheduled steps[STEPS];
  for (uint64_t i = 0; i < STEPS; ++i)
    steps[i] = (halbuild_scheduled){cells[1 - i % 2], NULL, cells[i % 2], {WIDTH, HEIGHT, DEPTH},
                                    add_one, per_ticket, i * tickets, (i + 1) * tickets, i * tickets};
  memset(cells, 0, sizeof cells);
  halbuild_pool_run(&scheduler, steps, STEPS * tickets, helpers);
  for (int i = 0; i < CELLS; ++i) assert(cells[0][i] == STEPS);
}

int main(void) {
  const halbuild_scheduled endless = {NULL, NULL, NULL, {~0u, 1, 1}, idle, 1u << 29, 0, 8, 0};
  pthread_t thread;
  scheduler = (halbuild_scheduler){wait_for, try_wait, post, sched_yield, usleep};
  python = (signals){save_thread, restore_thread, check_signals, .scheduler = &scheduler};
  sem_init((sem_t *)scheduler.semaphore, 0, 0);
  sem_init((sem_t *)python.semaphore, 0, 0);
  for (int i = 0; i <= WORKERS; ++i) {
    assert(!(i ? pthread_create(&thread, NULL, serve, &scheduler) : pthread_create(&thread, NULL, timer, &python)));
    pthread_detach(thread);
  }
  while (!__atomic_load_n(&python.rung, __ATOMIC_RELAXED)) sched_yield();
  for (raise_at = 2; raise_at < 4; ++raise_at, checks = 0) {
    halbuild_pool_run_interruptibly(&scheduler, &endless, 8, WORKERS, &python);
    assert(checks == raise_at);
    for (uint64_t per_ticket = 1; per_ticket <= CELLS; ++per_ticket)
      run_chain(per_ticket, per_ticket % (WORKERS + 1));
  }
  puts("ok");
  return 0;
}
