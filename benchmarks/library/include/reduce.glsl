shared float partial[THREADS];

#define REDUCTION(name, combined)                           \
    float name(float own) {                                 \
        const uint t = gl_LocalInvocationID.x;              \
        partial[t] = own;                                   \
        barrier();                                          \
        [[unroll]] for (uint s = THREADS / 2; s > 0; s >>= 1) { \
            if (t < s) {                                    \
                const float x = partial[t], y = partial[t + s]; \
                partial[t] = combined;                      \
            }                                               \
            barrier();                                      \
        }                                                   \
        const float result = partial[0];                    \
        barrier();                                          \
        return result;                                      \
    }

REDUCTION(workgroup_sum, x + y)
REDUCTION(workgroup_max, max(x, y))
