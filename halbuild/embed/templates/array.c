#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the binaries are written as little-endian words"
#endif

#ifdef __GNUC__
__attribute__((unused)) /* A module may have no binary to embed. */
#endif
static const uint64_t ${m}_blob[] = {
#include "${file}" /* SHA-256 ${digest} */
  0
};
#define CODE(offset) (${m}_blob + offset / 8)
