#include <halbuild/kernel.h>

typedef struct { uint32_t n; float a; } Push;

/* y += a * x, for BLOCK elements in each workgroup. */
HALBUILD_KERNEL(axpy) {
  const float *x = HALBUILD_BINDING(0);
  float *y = HALBUILD_BINDING(1);
  Push push = HALBUILD_PUSH(Push);
  uint32_t first = group_x * BLOCK, end = first + BLOCK < push.n ? first + BLOCK : push.n;
  for (uint32_t i = first; i < end; ++i) y[i] += push.a * x[i];
}
