/* The binaries are in ${file}. A build tool does not see that this file reads that one,
 * so this changes with it: SHA-256 ${digest} */
#ifndef ${m}_BLOB_PATH
#define ${m}_BLOB_PATH __FILE__ ".bin"
#endif

#if defined(__GNUC__) || defined(__clang__)
__asm__(
#if defined(__APPLE__)
    ".pushsection __TEXT,__const\n.private_extern ${m}_blob\n"
#elif defined(_WIN32)
    ".section .rdata,\"dr\"\n"
#else
    ".pushsection .rodata.${m}_blob,\"a\"\n.hidden ${m}_blob\n"
#endif
    ".globl ${m}_blob\n.balign 16\n${m}_blob:\n.incbin \"" ${m}_BLOB_PATH "\"\n"
#if defined(_WIN32)
    ".text\n"
#else
    ".popsection\n"
#endif
);
extern const unsigned char ${m}_blob[] __asm__("${m}_blob");
#define CODE(offset) (${m}_blob + offset)
#else
#error "this compiler has no .incbin: put `embed: portable-c` in the spec"
#endif
