/* What a checked kernel calls. lowering/emit/cpu_checks.py writes the calls, and
 * runtime/local/checker.py owns the state and puts a fault into words.
 *
 * One thread runs a dispatch's workgroups in turn. A memory is divided into cells, and each kind of
 * access has a shadow, which holds for each cell the stamps of up to two earlier accesses. An access
 * races with a stamp of a conflicting kind unless something orders the two.
 *
 * A function that returns false has found a fault, and the kernel must return at once. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From the top: the time, the site in 16 bits and the invocation in 12. Time passes at each
 * workgroup, barrier and fence. A time is a stamp whose other bits are 0. */
typedef uint64_t Stamp;
#define INVOCATION 0xfff
#define SITE_SHIFT 12
#define TICK ((Stamp)1 << 28)

#define MOST_SUBGROUPS 512 /* As in model/checks.py. */
#define WIDTH 8            /* The stamps in a vector. */
typedef Stamp Stamps __attribute__((ext_vector_type(WIDTH), aligned(8)));
typedef int8_t Flags __attribute__((ext_vector_type(WIDTH)));

#define INLINE static inline __attribute__((always_inline))

/* A bit for each lane of a gang, or for each of 64 invocations. No gang lies in two such runs. */
typedef uint64_t Mask;
#define FULL(lanes) (~(Mask)0 >> (64 - (lanes)))
#define EACH_LANE(lane, mask) \
  for (Mask rest = (mask), lane; rest && (lane = __builtin_ctzll(rest), true); rest &= rest - 1)

/* `AccessMode` in model/checks.py, `_FaultKind` in faults.py, and the shapes in cpu_checks.py. */
enum { READ, WRITE, ATOMIC_READ, ATOMIC_WRITE, KINDS, LONE_READ = KINDS, LONE_WRITE };
enum { NO_FAULT, BAD_INDEX, BAD_ADDRESS, RACE, UNINITIALISED, DIVERGENT_BARRIER };
enum { SCATTERED, PATTERN, CONTIGUOUS, SINGLE };

static const uint8_t CONFLICTS[KINDS] = {
    [READ] = 1 << WRITE | 1 << ATOMIC_WRITE,
    [WRITE] = 1 << READ | 1 << WRITE | 1 << ATOMIC_READ | 1 << ATOMIC_WRITE,
    [ATOMIC_READ] = 1 << WRITE,
    [ATOMIC_WRITE] = 1 << READ | 1 << WRITE,
};

typedef struct {
  uint32_t number, kind, shape, lanes;
  int32_t memory; /* Negative if the address says which. */
  uint32_t size, count, needs_contents;
  int64_t lowest, highest; /* Of the lanes' offsets, unless they are scattered. */
} Site;

typedef struct {
  uint64_t address, bytes;
  uint64_t cell_shift, is_shared;
  uint64_t unwatched_bytes; /* All of them if only their bounds matter, and otherwise 0. */
  uint64_t is_defined;      /* Whether every byte is known to have been written. */
  uint8_t *defined;         /* Or else 1 for each that was. */
  Stamp *shadows[KINDS][2]; /* Null if nothing can conflict. */
} Memory;
_Static_assert(sizeof(Memory) == 120 && offsetof(Memory, unwatched_bytes) == 32 &&
                   offsetof(Memory, is_defined) == 40,
               "the numbers in cpu_checks.py");

typedef struct {
  Stamp start;
  Stamp released; /* A fence and an atomic have published what it did before this time. */
  uint64_t id[3];
} Workgroup;

typedef struct {
  uint64_t kind, memory;
  Stamp stamp, other;
  int64_t at, limit;
} Fault;

typedef struct {
  Stamp barrier, fenced, released, acquired;
} Subgroup;

typedef struct {
  const Site *site;
  const int64_t *offsets;
  int64_t at; /* A lane's offset in the memory is this plus its own. */
  uint32_t first;
  Mask mask;
} Access;

typedef struct {
  Memory *memories;
  uint64_t memory_count;
  Workgroup *workgroups;
  uint64_t workgroup_count;
  uint64_t *printed;
  uint64_t print_capacity, print_words, prints_lost;
  Fault fault;
  /* Python reads nothing from here on, and leaves room for it. */
  bool has_stopped;
  bool has_equal_writes; /* Other writes need no second stamp, since they would be in a race. */
  Stamp now, start, barrier, fenced;
  bool has_acquired, all_have_acquired;
  uint32_t invocations, subgroup_shift;
  Mask live[(INVOCATION + 1) / 64], arrived[(INVOCATION + 1) / 64];
  Subgroup subgroups[MOST_SUBGROUPS];
} Checker;
_Static_assert(sizeof(Checker) <= 1 << 15, "_STATE_BYTES in checker.py");

/* Faults. */

/* A read of what nothing wrote is often the first half of a race, whose write is still to come. So
 * the kernel goes on for as long as that can happen, and a race in that memory replaces the fault. */
static bool stop(Checker *c, Fault fault) {
  if (!c->fault.kind || (fault.kind == RACE && fault.memory == c->fault.memory)) c->fault = fault;
  c->has_stopped = true;
  return false;
}

static bool may_pass_barrier(Checker *c) {
  c->has_stopped |= c->fault.kind && c->memories[c->fault.memory].is_shared;
  return !c->has_stopped;
}

INLINE Stamp stamp_of(const Checker *c, uint32_t site, uint32_t invocation) {
  return c->now | (Stamp)site << SITE_SHIFT | invocation;
}

/* The order of accesses. */

/* The subgroup of an invocation, or of a stamp's. */
#define SUBGROUP_OF(s) (c->subgroups + (((s) & INVOCATION) >> c->subgroup_shift))

INLINE bool is_in_subgroup(const Checker *c, Stamp s, Stamp me) {
  return s >= c->start && SUBGROUP_OF(s) == SUBGROUP_OF(me);
}

/* Whether `s` is no access at all, or comes before `me` by program order or by a barrier. */
INLINE bool precedes(const Checker *c, const Memory *m, Stamp s, Stamp me) {
  if (s < c->barrier) return !s || s >= c->start || m->is_shared;
  if (((s ^ me) & INVOCATION) >> c->subgroup_shift) return false;
  return !((s ^ me) & INVOCATION) || s < SUBGROUP_OF(me)->barrier;
}

/* Whether `s` was followed by a fence and an atomic write, and `me` follows an atomic read. */
static bool is_handed_over(const Checker *c, Stamp s, Stamp me) {
  Stamp acquired = SUBGROUP_OF(me)->acquired;
  if (s >= c->start) {
    Stamp released = SUBGROUP_OF(s)->released;
    return s < released && s < acquired;
  }
  uint64_t low = 0, high = c->workgroup_count;
  while (high - low > 1) {
    uint64_t middle = (low + high) / 2;
    *(c->workgroups[middle].start <= s ? &low : &high) = middle;
  }
  return s < c->workgroups[low].released && (acquired || c->all_have_acquired);
}

/* Accesses. */

INLINE bool is_inside(const Memory *m, uint64_t at, uint64_t bytes) {
  return at <= m->bytes && bytes <= m->bytes - at;
}

/* The flags of a few bytes are dealt with in words, since a vectorised loop is slow to start. */
#define ALL_SET 0x0101010101010101
#define EACH_PART(type)                                          \
  _Pragma("clang loop vectorize(disable) unroll(disable)") for ( \
      ; bytes >= sizeof(type); bytes -= sizeof(type), next += sizeof(type))
typedef uint32_t Word32 __attribute__((aligned(1), may_alias));
typedef uint64_t Word256 __attribute__((ext_vector_type(4), aligned(1), may_alias));

INLINE bool is_defined(const Memory *m, uint64_t at, uint64_t bytes) {
  if (m->is_defined) return true;
  const uint8_t *next = m->defined + at;
  EACH_PART(Word256) if (__builtin_reduce_and(*(Word256 *)next) != ALL_SET) return false;
  EACH_PART(Word32) if (*(Word32 *)next != (uint32_t)ALL_SET) return false;
  EACH_PART(uint8_t) if (!*next) return false;
  return true;
}

INLINE void define(Memory *m, uint64_t at, uint64_t bytes) {
  if (m->is_defined) return;
  uint8_t *next = m->defined + at;
  EACH_PART(Word256) *(Word256 *)next = ALL_SET;
  EACH_PART(Word32) *(Word32 *)next = (uint32_t)ALL_SET;
  EACH_PART(uint8_t) *next = 1;
}

INLINE bool writes(uint32_t kind) {
  return kind == WRITE || kind == ATOMIC_WRITE || kind == LONE_WRITE;
}

INLINE int stamp_count(const Checker *c, uint32_t kind) {
  return kind != WRITE || c->has_equal_writes ? 2 : 1;
}

/* Of many accesses that nothing orders, two stamps are enough if they are of different subgroups,
 * since a later access is then outside the subgroup of one of them. */
INLINE void leave_stamp(Checker *c, Memory *m, uint32_t kind, uint64_t cell, Stamp me) {
  Stamp *first = m->shadows[kind][0] + cell;
  if (precedes(c, m, *first, me) || (kind == WRITE && is_handed_over(c, *first, me))) {
    *first = me;
    return;
  }
  c->has_equal_writes |= kind == WRITE;
  Stamp *second = m->shadows[kind][1] + cell;
  if (!is_in_subgroup(c, *first, me) || is_in_subgroup(c, *second, me) ||
      precedes(c, m, *second, me))
    *second = me;
}

/* One invocation's access to bytes that are inside the memory. As in Oclgrind, two writes of one
 * value are no race. */
INLINE bool check_lane(Checker *c, Memory *m, const Site *site, uint32_t kind, uint32_t invocation,
                       uint64_t at, bool changes_nothing) {
  uint64_t bytes = site->size * site->count, memory = m - c->memories;
  uint64_t last = (at + bytes - 1) >> m->cell_shift;
  Stamp me = stamp_of(c, site->number, invocation);
  for (uint64_t cell = at >> m->cell_shift; kind < KINDS && cell <= last; cell++) {
#pragma unroll
    for (int other = 0; other < KINDS; other++) {
      if (!(CONFLICTS[kind] >> other & 1) || !m->shadows[other][0]) continue;
      for (int n = 0; n < stamp_count(c, other); n++) {
        Stamp s = m->shadows[other][n][cell];
        if (precedes(c, m, s, me) || (other == WRITE && changes_nothing)) continue;
        if (!is_handed_over(c, s, me))
          return stop(c, (Fault){RACE, memory, me, s, cell << m->cell_shift});
      }
    }
    if (m->shadows[kind][0]) leave_stamp(c, m, kind, cell, me);
  }
  if (site->needs_contents && !c->fault.kind && !is_defined(m, at, bytes))
    c->fault = (Fault){UNINITIALISED, memory, me, 0, at};
  if (writes(kind)) define(m, at, bytes);
  return true;
}

/* The same for lanes whose bytes follow one another, each with 2^`shift` cells, in vectors. It
 * knows only the usual case: each stamp is the lane's own, or from before the last barrier. In any
 * other it changes nothing, and returns false. */
INLINE bool check_run(const Checker *c, Memory *m, const Site *site, uint32_t kind, uint32_t first,
                      Mask mask, uint64_t at, uint32_t shift, uint32_t lanes) {
  uint64_t bytes = site->size * site->count, cell = at >> m->cell_shift, cells = lanes << shift;
  if (kind == READ && !is_defined(m, at, bytes * lanes)) return false;
  Stamp first_lane = stamp_of(c, site->number, first);
  Stamps barrier = c->barrier - 1, others = m->is_shared ? 0 : c->start - 1, doubts = 0;
#define LANES(done) (((Stamps){0, 1, 2, 3, 4, 5, 6, 7} + done) >> shift)
#define ACTIVE(done) (-((Stamps)mask >> LANES(done) & 1))
#pragma unroll
  for (int other = 0; other < KINDS; other++) {
    bool conflicts = CONFLICTS[kind] >> other & 1;
    if (!(conflicts || other == kind) || !m->shadows[other][0]) continue;
    for (int n = 0; n < (conflicts ? stamp_count(c, other) : 1); n++)
      for (uint64_t done = 0; done < cells; done += WIDTH) {
        Stamps s = *(Stamps *)(m->shadows[other][n] + cell + done);
        /* Each of these three is 0 for no. Vectors of booleans would be slower. */
        Stamps recent = __builtin_elementwise_max(s, barrier) ^ barrier;
        Stamps foreign = (s ^ (first_lane + LANES(done))) & INVOCATION;
        Stamps of_other_workgroup = __builtin_elementwise_max(s - 1, others) ^ (s - 1);
        doubts |= (__builtin_elementwise_min(recent, foreign) | of_other_workgroup) & ACTIVE(done);
      }
  }
  if (__builtin_reduce_or(__builtin_convertvector(doubts != 0, Flags))) return false;
  if (m->shadows[kind][0]) {
    Stamps *stamps = (Stamps *)(m->shadows[kind][0] + cell);
    for (uint64_t done = 0; done < cells; done += WIDTH, stamps++)
      *stamps = ((first_lane + LANES(done)) & ACTIVE(done)) | (*stamps & ~ACTIVE(done));
  }
  if (kind == READ || m->is_defined) return true;
  if (mask == FULL(lanes)) define(m, at, bytes * lanes);
  else EACH_LANE(lane, mask) define(m, at + lane * bytes, bytes);
  return true;
}

/* Stores a lane's values early, so that a later lane can compare its own with them. */
static bool store_changes(const Site *site, uint8_t *to, const uint8_t *values, uint32_t lane) {
  uint8_t changes = 0;
  for (uint32_t k = 0; k < site->count; k++) {
    const uint8_t *from = values + (k * site->lanes + lane) * site->size;
#pragma clang loop vectorize(disable) unroll(disable)
    for (uint32_t n = 0; n < site->size; n++, to++) changes |= *to ^ from[n], *to = from[n];
  }
  return changes;
}

static Memory *memory_at(Checker *c, uint64_t address, uint64_t bytes) {
  for (Memory *m = c->memories; m < c->memories + c->memory_count; m++)
    if (!m->is_shared && is_inside(m, address - m->address, bytes)) return m;
  return 0;
}

INLINE bool check_lanes(Checker *c, const Access *a, uint32_t kind, uint8_t *base,
                        const uint8_t *values) {
  const Site *site = a->site;
  uint64_t bytes = site->size * site->count;
  Mask mask = a->mask;
  if (site->shape == SINGLE && kind == READ) /* The lanes between these two would leave no stamp. */
    mask = (mask & -mask) | (Mask)1 << (63 - __builtin_clzll(mask));
  EACH_LANE(lane, mask) {
    uint64_t offset = a->at + a->offsets[lane];
    Memory *m = site->memory < 0 ? memory_at(c, offset, bytes) : c->memories + site->memory;
    uint64_t at = m && site->memory < 0 ? offset - m->address : offset;
    if (!m || !is_inside(m, at, bytes)) {
      Stamp me = stamp_of(c, site->number, a->first + lane);
      return stop(c, (Fault){BAD_ADDRESS, 0, me, 0, at, m ? m->bytes : 0});
    }
    if (m->unwatched_bytes) continue;
    uint8_t *place = (uint8_t *)((uintptr_t)base + offset);
    bool changes_nothing = kind == WRITE && !store_changes(site, place, values, lane);
    if (!check_lane(c, m, site, kind, a->first + lane, at, changes_nothing)) return false;
  }
  return true;
}

static void synchronise_by_atomic(Checker *c, const Access *a) {
  EACH_LANE(lane, a->mask) {
    Subgroup *own = SUBGROUP_OF(a->first + lane);
    if (a->site->needs_contents) own->acquired = c->now + TICK, c->has_acquired = true;
    if (a->site->kind == ATOMIC_WRITE) own->released = own->fenced;
  }
  if (a->site->kind == ATOMIC_WRITE) c->workgroups[c->workgroup_count - 1].released = c->fenced;
}

__attribute__((noinline)) static bool check_slowly(Checker *c, const Access *a, uint8_t *base,
                                                   const uint8_t *values) {
  uint32_t kind = a->site->kind;
  if (kind == READ) return check_lanes(c, a, READ, 0, 0);
  if (kind == LONE_READ) return check_lanes(c, a, LONE_READ, 0, 0);
  if (kind == LONE_WRITE) return check_lanes(c, a, LONE_WRITE, 0, 0);
  if (kind == WRITE) return check_lanes(c, a, WRITE, base, values);
  synchronise_by_atomic(c, a);
  if (kind == ATOMIC_READ) return check_lanes(c, a, ATOMIC_READ, 0, 0);
  return check_lanes(c, a, ATOMIC_WRITE, 0, 0);
}

__attribute__((noinline)) static bool check_quickly(const Checker *c, Memory *m, const Site *site,
                                                    uint32_t first, Mask mask, uint64_t at) {
  uint64_t bytes = site->size * site->count, each = bytes >> m->cell_shift;
  if (site->kind > WRITE || each & (each - 1) || (at | bytes) & ((1 << m->cell_shift) - 1))
    return false;
#define RUN(shift, lanes)                                                        \
  (site->kind == READ ? check_run(c, m, site, READ, first, mask, at, shift, lanes) \
                      : check_run(c, m, site, WRITE, first, mask, at, shift, lanes))
  if (each > 1) return RUN(__builtin_ctzll(each), site->lanes);
  return site->lanes == 2 * WIDTH ? RUN(0, 2 * WIDTH) : RUN(0, site->lanes);
}

/* The calls. `first` is the index of a gang's first invocation, and `mask` has its active lanes. */

/* `base` is the memory's address. `values` are those of a store, a vector for each scalar. */
bool halbuild_check_access(Checker *c, uint32_t first, Mask mask, const Site *site, int64_t at,
                           const int64_t *offsets, uint8_t *base, const uint8_t *values) {
  if (!mask) return true; /* No lane has chosen this side of a select. */
  if (site->memory >= 0 && site->shape != SCATTERED) {
    Memory *m = c->memories + site->memory;
    uint64_t lowest = at + site->lowest;
    uint64_t span = site->highest - site->lowest + site->size * site->count;
    if (is_inside(m, lowest, span)) {
      if (site->kind == LONE_WRITE && site->shape == CONTIGUOUS && mask == FULL(site->lanes))
        return define(m, lowest, span), true;
      if (site->kind == LONE_READ && (!site->needs_contents || is_defined(m, lowest, span)))
        return true;
      if (site->shape == CONTIGUOUS && check_quickly(c, m, site, first, mask, lowest)) return true;
    }
  }
  return check_slowly(c, &(Access){site, offsets, at, first, mask}, base, values);
}

void halbuild_check_bad_index(Checker *c, uint32_t first, Mask mask, uint32_t site,
                              const int64_t *indices_and_lengths, uint32_t lanes) {
  uint32_t lane = __builtin_ctzll(mask);
  const int64_t *own = indices_and_lengths + lane;
  stop(c, (Fault){BAD_INDEX, 0, stamp_of(c, site, first + lane), 0, own[0], own[lanes]});
}

#define EACH_SHARED(m) \
  for (Memory *m = c->memories; m < c->memories + c->memory_count; m++) if (m->is_shared)

bool halbuild_check_begin(Checker *c, uint32_t x, uint32_t y, uint32_t z, uint32_t invocations,
                          uint32_t subgroup_size) {
  if (!may_pass_barrier(c)) return false;
  c->start = c->barrier = c->now += TICK;
  c->fenced = c->has_acquired = c->all_have_acquired = 0;
  c->workgroups[c->workgroup_count++] = (Workgroup){c->now, 0, {x, y, z}};
  c->invocations = invocations, c->subgroup_shift = __builtin_ctz(subgroup_size);
  for (uint32_t n = 0; n < invocations; n += subgroup_size) *SUBGROUP_OF(n) = (Subgroup){0};
  for (uint32_t n = 0; n < invocations; n += 64)
    c->live[n / 64] = FULL(invocations - n < 64 ? invocations - n : 64), c->arrived[n / 64] = 0;
  EACH_SHARED(m) {
    m->is_defined = false;
    for (uint8_t *next = m->defined, *end = next + m->bytes; next < end; next++) *next = 0;
  }
  return true;
}

void halbuild_check_exit(Checker *c, uint32_t first, Mask mask) {
  c->live[first / 64] &= ~(mask << first % 64);
}

void halbuild_check_arrive(Checker *c, uint32_t first, Mask mask) {
  c->arrived[first / 64] |= mask << first % 64;
}

/* Called once for the workgroup, when every gang has arrived that will. */
bool halbuild_check_arrivals(Checker *c, uint32_t site) {
  int32_t present = -1, absent = -1;
  for (int32_t n = (c->invocations - 1) / 64; n >= 0; n--) {
    Mask here = c->arrived[n], missing = c->live[n] & ~here;
    if (here) present = n * 64 + __builtin_ctzll(here);
    if (missing) absent = n * 64 + __builtin_ctzll(missing);
    c->arrived[n] = 0;
  }
  if (present < 0 || absent < 0) return true;
  Stamp me = stamp_of(c, site, present), other = stamp_of(c, site, absent);
  return stop(c, (Fault){DIVERGENT_BARRIER, 0, me, other});
}

bool halbuild_check_barrier(Checker *c) {
  c->barrier = c->now += TICK;
  c->all_have_acquired = c->has_acquired;
  EACH_SHARED(m) m->is_defined = is_defined(m, 0, m->bytes);
  return may_pass_barrier(c);
}

/* The first lane of each subgroup that has one in `mask`. */
#define EACH_SUBGROUP(lane)                                                                       \
  for (uint32_t size = 1 << c->subgroup_shift, lane = 0; lane < 64 && mask >> lane; lane += size) \
    if (mask >> lane & FULL(size))

void halbuild_check_subgroup_barrier(Checker *c, uint32_t first, Mask mask) {
  c->now += TICK;
  EACH_SUBGROUP(lane) SUBGROUP_OF(first + lane)->barrier = c->now;
}

void halbuild_check_workgroup_fence(Checker *c, uint32_t first, Mask mask) {
  c->now += TICK;
  EACH_SUBGROUP(lane) SUBGROUP_OF(first + lane)->fenced = c->now;
}

void halbuild_check_fence(Checker *c, uint32_t first, Mask mask) {
  halbuild_check_workgroup_fence(c, first, mask);
  c->fenced = c->now;
}

/* A message is its site's number, and then its values. */
void halbuild_check_print(Checker *c, uint32_t first, Mask mask, uint32_t site,
                          const uint64_t *values, uint32_t lanes, uint32_t count) {
  EACH_LANE(lane, mask) {
    if (c->prints_lost || c->print_words + 1 + count > c->print_capacity) {
      c->prints_lost++;
      continue;
    }
    c->printed[c->print_words++] = site;
    for (uint32_t k = 0; k < count; k++) c->printed[c->print_words++] = values[k * lanes + lane];
  }
}
