/* Written by halbuild. It is C99 and C++. */
#include "${m}_functions.h"

#include "${m}_functions.inc"

/* Each export's map from the resources and numbers of its dispatches to its slots. */
${tables}

extern const halbuild_pool_info ${m}_pools[];

const halbuild_program ${m}_contents = {
    kernels, parameters, ${m}_pools, ${counts}};
${definitions}
