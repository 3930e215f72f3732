/* Written by halbuild. Compile ${m}_functions.c and ${m}_constants.c, as C99 or C++, into the
 * program, and open a module with one of ${m}_on_cpu.h, ${m}_on_vulkan.h and ${m}_on_cuda.h. */
#ifndef HALBUILD_FUNCTIONS_${m}
#define HALBUILD_FUNCTIONS_${m}

#include "${m}_module.h"

#ifdef __cplusplus
extern "C" {
#endif

extern const halbuild_program ${m}_contents;

/* Each takes the dimensions, and then the inputs, the inouts and the outputs. The names are in
 * comments, since any header may have made one a macro. */
${declarations}
#ifdef __cplusplus
}
#endif
#endif
