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
static inline void halbuild_cpu_brand(char name[49]) {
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
    halbuild_cpu_brand(name);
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
