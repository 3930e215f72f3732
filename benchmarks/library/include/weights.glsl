// One binding, seen as blocks of bytes and as blocks of 16-bit words.
layout(binding = 0) readonly buffer A { A_BLOCK a[]; };
#ifdef A_BLOCK_16
layout(binding = 0) readonly buffer A16 { A_BLOCK_16 a16[]; };
#endif
