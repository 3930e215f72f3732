/* Written by halbuild. It holds the constant pools, and is C99 and C++. */
#include "${m}_module.h"

${blob}
extern const halbuild_pool_info ${m}_pools[];
const halbuild_pool_info ${m}_pools[] = {
${pools}  {CODE(0), 0}
};
