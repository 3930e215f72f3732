/* A stand-in for the CUDA driver, which runs the module's CPU kernels. All that it makes is on the
 * heap, so a leak shows, and it stops at a call that the real one would refuse. */
#include <assert.h>
#include <cuda.h>
#include <stdlib.h>
#include <string.h>

#include "m_cpu.h"
#include "m_embed.h"

struct CUctx_st { int users; };
struct CUstream_st { CUcontext context; };
struct CUfunc_st {
  const halbuild_variant *variant;
  const halbuild_cpu_kernel *kernel;
  unsigned most_dynamic_bytes;
};
struct CUmod_st {
  const void *ptx;
  struct CUfunc_st functions[m_count];
};

static CUcontext primary;
static int depth;

#define MADE(pointer) ((pointer) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY)
#define CURRENT assert(depth > 0)
#define HOST(address) ((void *)(uintptr_t)(address))

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return *version = 13000, CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult error, const char **name) {
  *name = error == CUDA_ERROR_INVALID_DEVICE ? "CUDA_ERROR_INVALID_DEVICE" : NULL;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index) {
  return *device = 0, index ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int room, CUdevice device) {
  return assert(room > 4 && !device), strcpy(name, "fake"), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute name, CUdevice device) {
  assert(!device);
  switch (name) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 9; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 0; break;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: *value = 32; break;
    default: *value = 65535;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  assert(!device);
  if (primary || (primary = (CUcontext)calloc(1, sizeof *primary))) ++primary->users;
  return MADE(*context = primary);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  assert(!device && !depth);
  if (!--primary->users) free(primary), primary = NULL;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return assert(context && context == primary), ++depth, CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return CURRENT, --depth, *context = primary, CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) { return CURRENT, *device = 0, CUDA_SUCCESS; }

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  CURRENT, (void)flags;
  if ((*stream = (CUstream)malloc(sizeof **stream))) (*stream)->context = primary;
  return MADE(*stream);
}

static CUresult on(CUstream stream) {
  return CURRENT, assert(stream->context == primary), CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  return *context = stream->context, CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) { return on(stream); }
CUresult cuStreamDestroy(CUstream stream) { return free(stream), CUDA_SUCCESS; }

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return CURRENT, assert(bytes), MADE(*address = (uintptr_t)malloc(bytes));
}

CUresult cuMemFree(CUdeviceptr address) { return CURRENT, free(HOST(address)), CUDA_SUCCESS; }

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return memcpy(HOST(to), from, bytes), on(stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return memcpy(to, HOST(from), bytes), on(stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t count, CUstream stream) {
  return memset(HOST(to), byte, count), on(stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned word, size_t count, CUstream stream) {
  while (count--) ((unsigned *)HOST(to))[count] = word;
  return on(stream);
}

CUresult cuModuleLoadData(CUmodule *loaded, const void *ptx) {
  CURRENT;
  if ((*loaded = (CUmodule)calloc(1, sizeof **loaded))) (*loaded)->ptx = ptx;
  return MADE(*loaded);
}

CUresult cuModuleUnload(CUmodule loaded) { return CURRENT, free(loaded), CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule loaded, const char *name) {
  uint32_t i, j;
  for (i = 0; i < m_count; ++i)
    for (j = 0; j < m_exports[i].variant_count && !m_exports[i].is_tuned; ++j) {
      const halbuild_variant *variant = &m_exports[i].variants[j];
      if (variant->code != loaded->ptx || strcmp(variant->entry_point, name)) continue;
      *function = &loaded->functions[i];
      (*function)->variant = variant;
      (*function)->kernel = m_cpu_find(m_exports[i].name);
      return CUDA_SUCCESS;
    }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute name, int value) {
  assert(name == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  return function->most_dynamic_bytes = (unsigned)value, CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width,
                        unsigned height, unsigned depth_, unsigned dynamic_bytes, CUstream stream,
                        void **arguments, void **extra) {
  const halbuild_cpu_kernel *kernel = function->kernel;
  const uint32_t *size = function->variant->workgroup_size;
  const uint32_t shared_bytes = function->variant->shared_bytes;
  const void *buffers[8];
  uint64_t sizes[8], push[16];
  uint32_t i;
  assert(!extra && x && y && z && width == size[0] && height == size[1] && depth_ == size[2]);
  assert(dynamic_bytes == (shared_bytes > 48 << 10 ? shared_bytes : 0));
  assert(dynamic_bytes <= function->most_dynamic_bytes);
  for (i = 0; i < kernel->binding_count; ++i) {
    memcpy(&buffers[i], *arguments++, 8);
    memcpy(&sizes[i], *arguments++, 8);
  }
  for (i = 0; i < kernel->push_bytes; i += 4) memcpy((char *)push + i, *arguments++, 4);
  assert(!halbuild_cpu_run(kernel, halbuild_workload(x * width, y * height, z * depth_), buffers,
                           sizes, push));
  return on(stream);
}
