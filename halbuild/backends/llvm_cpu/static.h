/* Written by halbuild. Link the lib${m}_*.a of your system. It is C99 and C++, for GCC and Clang. */
#ifndef HALBUILD_CPU_${m}
#define HALBUILD_CPU_${m}

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What all modules share. */
#ifndef HALBUILD_CPU_TYPES_1
#define HALBUILD_CPU_TYPES_1

typedef enum halbuild_status {
  HALBUILD_OK = 0,
  HALBUILD_UNSUPPORTED, /* No target that has the kernel runs on this CPU. */
  HALBUILD_MISALIGNED,  /* A buffer does not start at a multiple of 16 bytes. */
  HALBUILD_BAD_GRID,    /* `part` is not below `parts`, or there are 2^64 workgroups or more. */
  HALBUILD_TOO_SMALL    /* A buffer is smaller than the fixed part of its block. */
} halbuild_status;

/* How much to run, and which share of it this call is to do. */
typedef struct halbuild_grid {
  uint32_t count[3];
  int in_workgroups; /* Else in invocations, which are rounded up to whole workgroups. */
  uint32_t part, parts;
} halbuild_grid;

static inline halbuild_grid halbuild_workload(uint32_t x, uint32_t y, uint32_t z) {
  halbuild_grid grid = {{x, y, z}, 0, 0, 1};
  return grid;
}

static inline halbuild_grid halbuild_workgroups(uint32_t x, uint32_t y, uint32_t z) {
  halbuild_grid grid = {{x, y, z}, 1, 0, 1};
  return grid;
}

/* One of `parts` even shares, which threads may run at the same time. */
static inline halbuild_grid halbuild_part(halbuild_grid grid, uint32_t part, uint32_t parts) {
  grid.part = part;
  grid.parts = parts;
  return grid;
}

/* The layout of halbuild_dispatch in halbuild/kernel.h. */
typedef struct halbuild_cpu_dispatch {
  const void *const *bindings;
  const uint64_t *binding_bytes;
  const void *constants;
  uint32_t workgroup_count[3];
} halbuild_cpu_dispatch;

typedef struct halbuild_cpu_target {
  const char *name;
  uint32_t needs[8]; /* Bits of halbuild_cpu_word. */
  uint32_t only_if_forced;
} halbuild_cpu_target;

/* An export, built for one target. */
typedef struct halbuild_cpu_kernel {
  const halbuild_cpu_target *target;
  void (*workgroup)(const halbuild_cpu_dispatch *, uint32_t x, uint32_t y, uint32_t z);
  uint32_t workgroup_size[3], binding_count, push_bytes;
} halbuild_cpu_kernel;

typedef struct halbuild_cpu_export {
  const char *name;
  const halbuild_cpu_kernel *kernels; /* In order of preference. The last has no target. */
} halbuild_cpu_export;

typedef struct halbuild_cpu_table {
  const halbuild_cpu_export *exports; /* Sorted by name. The last has none. */
  const halbuild_cpu_target *targets; /* In order of preference. The last has no name. */
  const halbuild_cpu_target *forced;
  uint32_t words[8], words_known;     /* CPUID can take microseconds, so it is asked once. */
} halbuild_cpu_table;

#if defined(__x86_64__)
static inline uint32_t halbuild_cpuid(uint32_t leaf, uint32_t subleaf, int index) {
  uint32_t r[4];
  /* Without `volatile`, GCC hoists this out of the check that makes it run once. */
  __asm__ volatile("cpuid" : "=a"(r[0]), "=b"(r[1]), "=c"(r[2]), "=d"(r[3]) : "0"(leaf), "2"(subleaf));
  return r[index];
}

static inline uint32_t halbuild_cpu_word(int word) {
  const int has_7 = halbuild_cpuid(0, 0, 0) >= 7;
  const int has_7_1 = has_7 && halbuild_cpuid(7, 0, 0) >= 1;
  uint32_t saved = 0;
  switch (word) {
    case 0: return halbuild_cpuid(1, 0, 2);
    case 1: case 2: case 3: return has_7 ? halbuild_cpuid(7, 0, word) : 0;
    case 4: return has_7_1 ? halbuild_cpuid(7, 1, 0) : 0;
    case 5: return has_7_1 ? halbuild_cpuid(7, 1, 3) : 0;
    case 6: return halbuild_cpuid(0x80000001, 0, 2);
    default:
      if (halbuild_cpuid(1, 0, 2) >> 27 & 1) __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
      saved &= 0x7FFFFFFF; /* The highest bit is for AVX10.2, which has a version and no bit. */
      if (has_7_1 && halbuild_cpuid(7, 1, 3) >> 19 & 1 && halbuild_cpuid(0, 0, 0) >= 0x24 &&
          (halbuild_cpuid(0x24, 0, 1) & 0xFF) >= 2)
        saved |= 0x80000000u;
      return saved;
  }
}
#elif defined(__APPLE__)
int halbuild_sysctlbyname(const char *, void *, size_t *, void *, size_t) __asm__("_sysctlbyname");

static inline uint32_t halbuild_cpu_word(int word) {
  static const struct { int word; uint32_t mask; const char *name; } features[] = {
${apple_features}
  };
  uint32_t bits = 0;
  size_t i;
  for (i = 0; i < sizeof features / sizeof *features; ++i) {
    int value = 0;
    size_t size = sizeof value;
    if (features[i].word == word && !halbuild_sysctlbyname(features[i].name, &value, &size, NULL, 0) && value)
      bits |= features[i].mask;
  }
  return bits;
}
#elif defined(_WIN32)
int halbuild_has_feature(uint32_t) __asm__("IsProcessorFeaturePresent");

static inline uint32_t halbuild_cpu_word(int word) {
  static const struct { int word; uint32_t mask, number; } features[] = {
${windows_features}
  };
  uint32_t bits = 0;
  size_t i;
  for (i = 0; i < sizeof features / sizeof *features; ++i)
    if (features[i].word == word && halbuild_has_feature(features[i].number)) bits |= features[i].mask;
  return bits;
}
#else
/* AT_HWCAP is 16, and AT_HWCAP2 is 26. */
unsigned long halbuild_getauxval(unsigned long) __asm__("getauxval");
long halbuild_syscall(long, ...) __asm__("syscall");

static inline uint32_t halbuild_cpu_word(int word) {
#if defined(__riscv)
  const uint32_t letters = (uint32_t)halbuild_getauxval(16);
  int64_t probe[2] = {4, 0}; /* RISCV_HWPROBE_KEY_IMA_EXT_0, and its value */
  unsigned long bytes = 0;
  if (halbuild_syscall(258, probe, 1L, 0L, 0L, 0L)) probe[1] = 0;
  if (word < 3) return word ? (uint32_t)((uint64_t)probe[1] >> 32 * (word - 1)) : letters;
  /* vlenb, a vector's length, can be read with V or Zve32x. Each shorter length gets its bit too. */
  if (word == 3 && (letters >> 21 & 1 || probe[1] >> 37 & 1))
    __asm__ volatile("csrr %0, 0xc22" : "=r"(bytes));
  return bytes ? (uint32_t)(2 * bytes - 1) : 0;
#else
  /* The low halves of the two come first, and then the high ones. */
  return word < 4 ? (uint32_t)(halbuild_getauxval(word % 2 ? 26 : 16) >> word / 2 * 32) : 0;
#endif
}
#endif

static inline int halbuild_cpu_runs(halbuild_cpu_table *library, const halbuild_cpu_target *target) {
  int i;
  if (!__atomic_load_n(&library->words_known, __ATOMIC_ACQUIRE)) {
    for (i = 0; i < 8; ++i)
      __atomic_store_n(&library->words[i], halbuild_cpu_word(i), __ATOMIC_RELAXED);
    __atomic_store_n(&library->words_known, 1, __ATOMIC_RELEASE);
  }
  for (i = 0; i < 8; ++i)
    if (target->needs[i] & ~__atomic_load_n(&library->words[i], __ATOMIC_RELAXED)) return 0;
  return 1;
}

static inline const halbuild_cpu_kernel *halbuild_cpu_choose(
    halbuild_cpu_table *library, const halbuild_cpu_export *from) {
  const halbuild_cpu_target *forced = __atomic_load_n(&library->forced, __ATOMIC_RELAXED);
  const halbuild_cpu_kernel *kernel;
  for (kernel = from->kernels; kernel->target; ++kernel)
    if (forced ? kernel->target == forced
               : !kernel->target->only_if_forced && halbuild_cpu_runs(library, kernel->target))
      return kernel;
  return NULL;
}

/* Sets how this thread rounds, flushes denormals and traps, and returns how it did so before. */
#if defined(__x86_64__)
#define HALBUILD_DEFAULT_FLOAT_MODE 0x1F80
#else
#define HALBUILD_DEFAULT_FLOAT_MODE 0
#endif
static inline uint64_t halbuild_swap_float_mode(uint64_t mode) {
  uint64_t old = 0;
#if defined(__x86_64__)
  __asm__ volatile("stmxcsr %0\n\tldmxcsr %1" : "+m"(old) : "m"(mode) : "memory");
#elif defined(__riscv)
  __asm__ volatile("fscsr %0, %1" : "=r"(old) : "r"(mode) : "memory");
#else
  __asm__ volatile("mrs %0, fpcr\n\tmsr fpcr, %1" : "=&r"(old) : "r"(mode) : "memory");
#endif
  return old;
}

/* Runs a kernel on this thread. `buffers` and `bytes` have an item for each binding, in order.
 * `push` has `push_bytes`, and is aligned as its struct is. */
static inline halbuild_status halbuild_cpu_run(
    const halbuild_cpu_kernel *kernel, halbuild_grid grid, const void *const *buffers,
    const uint64_t *bytes, const void *push) {
  halbuild_cpu_dispatch dispatch = {buffers, bytes, push, {0, 0, 0}};
  uint32_t *count = dispatch.workgroup_count, i, x, y, z;
  uint64_t total = 1, share, extra, first, float_mode;
  if (!kernel) return HALBUILD_UNSUPPORTED;
  for (i = 0; i < kernel->binding_count; ++i)
    if ((uintptr_t)buffers[i] % 16) return HALBUILD_MISALIGNED;
  for (i = 0; i < 3; ++i) {
    const uint32_t size = grid.in_workgroups ? 1 : kernel->workgroup_size[i];
    count[i] = grid.count[i] / size + (grid.count[i] % size != 0);
    if (__builtin_mul_overflow(total, count[i], &total)) return HALBUILD_BAD_GRID;
  }
  if (grid.part >= grid.parts) return HALBUILD_BAD_GRID;
  if (!total) return HALBUILD_OK;
  share = total / grid.parts;
  extra = total % grid.parts;
  first = share * grid.part + (grid.part < extra ? grid.part : extra);
  x = (uint32_t)(first % count[0]);
  y = (uint32_t)(first / count[0] % count[1]);
  z = (uint32_t)(first / count[0] / count[1]);
  float_mode = halbuild_swap_float_mode(HALBUILD_DEFAULT_FLOAT_MODE);
  for (share += grid.part < extra; share; --share) {
    kernel->workgroup(&dispatch, x, y, z);
    if (++x < count[0]) continue;
    x = 0;
    if (++y == count[1]) y = 0, ++z;
  }
  halbuild_swap_float_mode(float_mode);
  return HALBUILD_OK;
}

#endif
${images}
#ifndef HALBUILD_CPU_LISTS_1
#define HALBUILD_CPU_LISTS_1

/* An element of an array of buffers that has no size. The array's binding is a list of these. */
typedef struct __attribute__((aligned(16))) halbuild_cpu_buffer {
  const void *data;
  uint64_t bytes;
} halbuild_cpu_buffer;

static inline halbuild_status halbuild_cpu_check_list(
    const halbuild_cpu_buffer *list, size_t count, uint64_t least_bytes) {
  if (!count) return HALBUILD_TOO_SMALL;
  for (; count; --count, ++list) {
    if ((uintptr_t)list->data % 16) return HALBUILD_MISALIGNED;
    if (list->bytes < least_bytes) return HALBUILD_TOO_SMALL;
  }
  return HALBUILD_OK;
}

#endif

#ifndef HALBUILD_CPU_TUNED_1
#define HALBUILD_CPU_TUNED_1

/* An export that a tuned name may stand for. The first that suits a dispatch is taken. */
typedef struct halbuild_cpu_pick {
  const char *cpu;  /* The name of the CPU that it won on. It is empty for the default. */
  uint64_t up_to;   /* The largest product of a grid's counts, or 0 for any. */
  uint32_t index;   /* Among the library's exports. */
  uint32_t tile[3]; /* What a workgroup covers of a workload, or zeros for its own size. */
} halbuild_cpu_pick;

/* The name under which `halbuild tune` records this CPU. Only x86 tells its model. */
static inline void halbuild_cpu_name(char name[49]) {
#if defined(__x86_64__)
  int length = 0, i;
  for (i = 0; i < 48; i += 4) {
    uint32_t word = halbuild_cpuid(0x80000002u + (uint32_t)i / 16, 0, i / 4 % 4);
    for (; word & 0xFF; word >>= 8)
      if (length || (word & 0xFF) != ' ') name[length++] = (char)(word & 0xFF);
  }
  while (length && name[length - 1] == ' ') --length;
  name[length] = 0;
#elif defined(__riscv)
  __builtin_memcpy(name, "riscv64", 8);
#else
  __builtin_memcpy(name, "aarch64", 8);
#endif
}

/* The kernel for a grid. If that kernel has a tile, the grid becomes one of workgroups.
 * CPUID can take microseconds, so `*first` remembers 1 + the index of this CPU's first pick. */
static inline const halbuild_cpu_kernel *halbuild_cpu_choose_tuned(
    halbuild_cpu_table *library, const halbuild_cpu_pick *picks, uint32_t count, uint32_t *first,
    halbuild_grid *grid) {
  uint32_t known = __atomic_load_n(first, __ATOMIC_RELAXED), n, i;
  uint64_t size = (uint64_t)grid->count[0] * grid->count[1];
  if (__builtin_mul_overflow(size, grid->count[2], &size)) size = UINT64_MAX;
  if (!known) {
    char name[49];
    halbuild_cpu_name(name);
    while (known + 1 < count && *picks[known].cpu && __builtin_strcmp(picks[known].cpu, name)) ++known;
    if (*picks[known].cpu && __builtin_strcmp(picks[known].cpu, name)) return NULL;
    __atomic_store_n(first, ++known, __ATOMIC_RELAXED);
  }
  for (n = known - 1; n < count; ++n) {
    const halbuild_cpu_pick *pick = &picks[n];
    const halbuild_cpu_kernel *kernel;
    if (*pick->cpu && __builtin_strcmp(pick->cpu, picks[known - 1].cpu)) continue;
    if (pick->up_to && size > pick->up_to) continue;
    if (!(kernel = halbuild_cpu_choose(library, &library->exports[pick->index]))) continue;
    if (grid->in_workgroups || !pick->tile[0]) return kernel;
    for (i = 0; i < 3; ++i)
      grid->count[i] = grid->count[i] / pick->tile[i] + (grid->count[i] % pick->tile[i] != 0);
    grid->in_workgroups = 1;
    return kernel;
  }
  return NULL;
}

#endif

extern halbuild_cpu_table ${m}_cpu_library;

${choosers}/* The best kernel for this CPU of the export of this name, or NULL. A tuned name gives its winner
 * for the largest size, unless it has a tile, which halbuild_cpu_run would not know of. */
static inline const halbuild_cpu_kernel *${m}_cpu_find(const char *name) {
  const halbuild_cpu_export *each = ${m}_cpu_library.exports;
${tuned_names}  while (each->name && __builtin_strcmp(each->name, name)) ++each;
  return each->name ? halbuild_cpu_choose(&${m}_cpu_library, each) : NULL;
}

/* From now on, use this target and no other. NULL brings the choice back. */
static inline halbuild_status ${m}_cpu_force(const char *name) {
  const halbuild_cpu_target *target = NULL;
  if (name) {
    target = ${m}_cpu_library.targets;
    while (target->name && __builtin_strcmp(target->name, name)) ++target;
    if (!target->name || !halbuild_cpu_runs(&${m}_cpu_library, target)) return HALBUILD_UNSUPPORTED;
  }
  __atomic_store_n(&${m}_cpu_library.forced, target, __ATOMIC_RELAXED);
  return HALBUILD_OK;
}

${options}${push}
${functions}
#ifdef __cplusplus
}
#endif
#endif
