/* The ABI of a CPU kernel.
 *
 *   typedef struct { uint32_t n; float a; } Push;
 *
 *   HALBUILD_KERNEL(saxpy) {
 *     const float *x = HALBUILD_BINDING(0);
 *     float *y = HALBUILD_BINDING(1);
 *     Push push = HALBUILD_PUSH(Push);
 *     uint32_t first = group_x * halbuild_workgroup_size_x;
 *     for (uint32_t i = first; i < first + halbuild_workgroup_size_x && i < push.n; ++i)
 *       y[i] += push.a * x[i];
 *   }
 */
#ifndef HALBUILD_KERNEL_H
#define HALBUILD_KERNEL_H

#include <stdint.h>

typedef struct halbuild_dispatch {
  void *const *bindings;         /* One for each of the layout's, in order, with no gaps. */
  const uint64_t *binding_bytes; /* The size of each. */
  const uint32_t *constants;     /* The push constants. */
  uint32_t workgroup_count[3];
} halbuild_dispatch;

/* An array of buffers with no size takes one binding, which points at a list of these. */
typedef struct halbuild_buffer {
  void *data;
  uint64_t bytes;
} halbuild_buffer;

/* A kernel is called once for each workgroup, from several threads at once. */
#define HALBUILD_KERNEL(name) \
  void name(const halbuild_dispatch *dispatch, uint32_t group_x, uint32_t group_y, uint32_t group_z)

#define HALBUILD_BINDING(index) (dispatch->bindings[index])
#define HALBUILD_BINDING_BYTES(index) (dispatch->binding_bytes[index])

/* The push constants, as a struct whose members lie as they do in the layout. */
#define HALBUILD_PUSH(type) \
  (*(type *)__builtin_memcpy((type[1]){0}, dispatch->constants, sizeof(type)))

/* The export's workgroup size. The optimiser sees the values. */
extern const uint32_t halbuild_workgroup_size_x;
extern const uint32_t halbuild_workgroup_size_y;
extern const uint32_t halbuild_workgroup_size_z;

#endif
