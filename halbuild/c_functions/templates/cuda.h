/* Written by halbuild. It runs the module's functions on CUDA. Link the driver's library, cuda. */
#ifndef HALBUILD_ON_CUDA_${m}
#define HALBUILD_ON_CUDA_${m}

#include <cuda.h>

#include "${m}_embed.h"
#include "${m}_functions.h"

${variants}
#ifndef HALBUILD_CUDA_DRIVER_1
#define HALBUILD_CUDA_DRIVER_1

${driver}
#endif

static inline halbuild_result ${m}_start_cuda(
    halbuild_module **out, int index, int is_attached, CUstream stream) {
  const halbuild_embedded embedded = {${m}_find, ${m}_lacks, ${m}_subgroup_size};
  halbuild_cuda_driver cuda;
  memset(&cuda, 0, sizeof cuda);
  cuda.embedded = embedded;
  cuda.wanted = index;
  cuda.is_attached = is_attached;
  cuda.stream = stream;
  return halbuild_open(out, &${m}_contents, sizeof cuda, halbuild_cuda_start, &cuda);
}

/* Opens the primary context of the device with this index, and a stream on it. */
static inline halbuild_result ${m}_open_cuda(halbuild_module **out, int index) {
  return ${m}_start_cuda(out, index, 0, NULL);
}

/* Runs on the caller's stream, in its context. The stream must outlive the module. */
static inline halbuild_result ${m}_attach_cuda(halbuild_module **out, CUstream stream) {
  return ${m}_start_cuda(out, 0, 1, stream);
}

#endif
