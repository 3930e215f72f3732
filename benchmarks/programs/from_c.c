/* Times the chain's `vary` from C: from_c DEVICE. Each call has other buffers, another scalar and
 * another shape than the last. `by hand` is the same dispatches with no function around them. */
#define _POSIX_C_SOURCE 200809L
#include <time.h>

#include "chain_on_cpu.h"
#include "chain_on_vulkan.h"
#ifdef WITH_CUDA
#include "chain_on_cuda.h"
#endif

enum { ROUNDS = 21 };

static halbuild_module *chain;
static halbuild_span spans[4];

static void check(halbuild_result result) {
  if (result) fprintf(stderr, "%s\n", halbuild_message(chain)), exit(1);
}

static void generated(int call, uint32_t n) {
  check(chain_call_vary(chain, n, spans[call % 2], (float)call, spans[2 + call % 2]));
}

static void by_hand(int call, uint32_t n) {
  static _Alignas(64) float between[2][LENGTH];
  float *from = halbuild_host_pointer(spans[call % 2]);
  for (int i = 0; i < DISPATCHES; ++i) {
    float *to = i + 1 < DISPATCHES ? between[i % 2] : halbuild_host_pointer(spans[2 + call % 2]);
    const chain_push_step push = {.n = n, .add = (float)(call + i)};
    if (chain_run_step(halbuild_workload(n, 1, 1), from, 4 * n, to, 4 * n, push)) abort();
    from = to;
  }
}

#ifdef WITH_CUDA
static CUstream stream;
static CUgraphExec graphs[8];

/* The calls that `measure` makes, each captured in a graph of its own. */
static void capture(void) {
  CUcontext context;
  CUgraph graph;
  if (cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
      cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING))
    abort();
  check(halbuild_cuda_use(chain, stream));
  for (int call = 0; call < 8; ++call) {
    if (cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)) abort();
    generated(call, LENGTH - (uint32_t)call);
    if (cuStreamEndCapture(stream, &graph) || cuGraphInstantiate(&graphs[call], graph, 0)) abort();
  }
}

static void captured(int call, uint32_t n) {
  (void)n;
  if (cuGraphLaunch(graphs[call], stream)) abort();
}
#endif

static double now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return 1e6 * (double)time.tv_sec + 1e-3 * (double)time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const char *label, void (*function)(int, uint32_t), int calls) {
  double own[ROUNDS], passed[ROUNDS];
  for (int round = 0; round < ROUNDS; ++round) {
    float last = -1;
    check(halbuild_write(chain, spans[2 + (calls - 1) % 2], &last, sizeof last));
    const double own_start = now(CLOCK_THREAD_CPUTIME_ID), start = now(CLOCK_MONOTONIC);
    for (int call = 0; call < calls; ++call) function(call, LENGTH - (uint32_t)call % 8);
    own[round] = now(CLOCK_THREAD_CPUTIME_ID) - own_start;
    check(halbuild_read(chain, spans[2 + (calls - 1) % 2], &last, sizeof last));
    passed[round] = now(CLOCK_MONOTONIC) - start;
    if (last != (float)(DISPATCHES * (calls - 1) + DISPATCHES * (DISPATCHES - 1) / 2)) abort();
  }
  qsort(own, ROUNDS, sizeof *own, ascending);
  qsort(passed, ROUNDS, sizeof *passed, ascending);
  printf("  %-36s%6.2f%8.2f\n", label, own[ROUNDS / 2] / calls / DISPATCHES,
         passed[ROUNDS / 2] / calls / DISPATCHES);
}

int main(int argc, char **argv) {
  static const float zeros[LENGTH];
  const char *device = argc == 2 ? argv[1] : "local";
  const int is_cpu = !strcmp(device, "local");
  if (is_cpu) check(chain_open_cpu(&chain, 0));
#ifdef WITH_CUDA
  else if (!strcmp(device, "cuda")) check(chain_open_cuda(&chain, 0));
#endif
  else check(chain_open_vulkan(&chain, strcmp(device, "lavapipe") ? NULL : "llvmpipe"));
  for (int i = 0; i < 4; ++i) check(halbuild_upload(chain, zeros, sizeof zeros, &spans[i]));
  measure("from C, all new in each call", generated, is_cpu ? 1000 : 8);
  if (is_cpu) measure("from C, by hand", by_hand, 1000);
#ifdef WITH_CUDA
  if (!strcmp(device, "cuda")) capture(), measure("from C, captured in graphs", captured, 8);
#endif
  halbuild_close(chain);
  return 0;
}
