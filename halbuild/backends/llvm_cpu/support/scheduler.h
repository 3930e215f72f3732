/* Spreads workgroups over threads. It calls nothing of the system but through `halbuild_scheduler`.
 *
 * A run is a list of steps, one for each dispatch. Its workgroups are cut into tickets, which are
 * numbered through the whole run, and threads claim tickets in order from one counter. A barrier is
 * only a number: a step's tickets may start once that many tickets are done. So no barrier waits for
 * a thread as such, and a worker that wakes late, or never, holds up nobody. */

typedef struct halbuild_scheduled halbuild_scheduled;
typedef void (*halbuild_scheduled_kernel)(const halbuild_scheduled *, uint32_t x, uint32_t y, uint32_t z);

struct halbuild_scheduled {
  const void *bindings, *binding_bytes, *constants; /* A step starts as a kernel's dispatch does. */
  uint32_t workgroup_count[3];
  halbuild_scheduled_kernel kernel;
  uint64_t workgroups_per_ticket;
  uint64_t first_ticket, end_ticket;
  uint64_t barrier; /* How many tickets must be done before the step starts. */
};

/* Its owner fills in the functions, which act as POSIX's do, and sets up the semaphore. The rest
 * starts as zeros. Released runtimes do that too, so the rest may take 128 bytes at most. */
typedef struct halbuild_scheduler {
  int (*wait)(void *semaphore), (*try_wait)(void *semaphore), (*post)(void *semaphore);
  int (*yield)(void), (*nap)(uint32_t microseconds);
  uint64_t semaphore[16]; /* It has a token for each worker that is asked to help. */
  const halbuild_scheduled *steps;
  uint64_t tickets, claimed, done;
  uint64_t workers_gone;
  uint32_t stopping, closing;
} halbuild_scheduler;

/* How a thread learns that a run is to stop. It looks at `flag` between workgroups. If that is set
 * it asks `should_stop`, which may clear it, and which may be NULL for "yes". */
typedef struct halbuild_watch {
  const uint32_t *flag;
  int (*should_stop)(void *context);
  void *context;
} halbuild_watch;

#define HALBUILD_SPINS 4000      /* Most waits are over in microseconds. */
#define HALBUILD_YIELDS 2000     /* The thread that is awaited may need this core. */
#define HALBUILD_NAP_MICROSECONDS 50
#define HALBUILD_IDLE_SPINS 20000 /* Some tens of microseconds. */

/* Whether the run is to stop, for a thread that has found its flag set. */
static inline int halbuild_attend(halbuild_scheduler *self, const halbuild_watch *watch) {
  if (__atomic_load_n(&self->stopping, __ATOMIC_RELAXED)) return 1;
  if (watch->should_stop && !watch->should_stop(watch->context)) return 0;
  __atomic_store_n(&self->stopping, 1, __ATOMIC_RELAXED);
  return 1;
}

/* Waits until a counter reaches `goal`. It spins at first, then it yields, and at last it naps. */
static inline void halbuild_await(
    halbuild_scheduler *self, const uint64_t *counter, uint64_t goal, const halbuild_watch *watch) {
  uint64_t tries;
  for (tries = 0; __atomic_load_n(counter, __ATOMIC_ACQUIRE) < goal; ++tries) {
    if (tries < HALBUILD_SPINS) continue;
    if (tries < HALBUILD_SPINS + HALBUILD_YIELDS) {
      self->yield();
    } else {
      self->nap(HALBUILD_NAP_MICROSECONDS);
      if (__atomic_load_n(watch->flag, __ATOMIC_RELAXED)) halbuild_attend(self, watch);
    }
  }
}

/* Calls the kernel for each workgroup of a ticket, with x counting fastest. */
static inline void halbuild_work_on_ticket(
    halbuild_scheduler *self, const halbuild_scheduled *step, uint64_t ticket,
    const halbuild_watch *watch) {
  const uint32_t width = step->workgroup_count[0], height = step->workgroup_count[1];
  const uint32_t depth = step->workgroup_count[2], *flag = watch->flag;
  const halbuild_scheduled_kernel kernel = step->kernel;
  uint64_t left = step->workgroups_per_ticket;
  const uint64_t start = (ticket - step->first_ticket) * left, row = start / width;
  uint32_t x = (uint32_t)(start % width), y = (uint32_t)(row % height), z = (uint32_t)(row / height);
  for (; left; --left) {
    if (__builtin_expect(__atomic_load_n(flag, __ATOMIC_RELAXED) != 0, 0))
      if (halbuild_attend(self, watch)) return;
    kernel(step, x, y, z);
    if (++x < width) continue;
    x = 0;
    if (++y < height) continue;
    y = 0;
    if (++z == depth) return;
  }
}

/* Claims tickets until none is left. In a run that is to stop, each ends at once and counts as done. */
static inline void halbuild_work(halbuild_scheduler *self, const halbuild_watch *watch) {
  const halbuild_scheduled *step = self->steps;
  const uint64_t tickets = self->tickets;
  uint64_t ticket;
  while ((ticket = __atomic_fetch_add(&self->claimed, 1, __ATOMIC_RELAXED)) < tickets) {
    while (ticket >= step->end_ticket) ++step;
    halbuild_await(self, &self->done, step->barrier, watch);
    halbuild_work_on_ticket(self, step, ticket, watch);
    __atomic_fetch_add(&self->done, 1, __ATOMIC_RELEASE);
  }
}

/* The life of a worker, which ends with a token that is posted after `closing` is set. Waking takes
 * longer than a small dispatch, and one run often follows another, so it spins before it sleeps. */
static inline void halbuild_serve(halbuild_scheduler *self) {
  const halbuild_watch watch = {&self->stopping, NULL, NULL};
  int spins = 0;
  for (;;) {
    while (spins && self->try_wait(self->semaphore)) --spins;
    while (!spins && self->wait(self->semaphore)) {} /* A signal may end the wait early. */
    if (self->closing) return;
    halbuild_work(self, &watch);
    __atomic_fetch_add(&self->workers_gone, 1, __ATOMIC_RELEASE);
    spins = HALBUILD_IDLE_SPINS;
  }
}

/* Runs the steps on this thread and on up to `helpers` workers. When it returns, no worker will look
 * at them again. `watch` is this thread's, and may be NULL. */
static inline void halbuild_schedule(
    halbuild_scheduler *self, const halbuild_scheduled *steps, uint64_t tickets, uint64_t helpers,
    const halbuild_watch *watch) {
  const halbuild_watch never = {&self->stopping, NULL, NULL};
  uint64_t i;
  if (!watch) watch = &never;
  self->steps = steps;
  self->tickets = tickets;
  self->claimed = self->done = self->workers_gone = self->stopping = 0;
  for (i = 0; i < helpers; ++i) self->post(self->semaphore);
  halbuild_work(self, watch);
  /* Every ticket is claimed, so take back the tokens of workers that have yet to wake. */
  while (helpers && !self->try_wait(self->semaphore)) --helpers;
  halbuild_await(self, &self->workers_gone, helpers, watch);
}
