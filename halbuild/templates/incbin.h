/* The binaries are in ${name}. A build tool does not see that this file reads that one,
 * so this changes with it: SHA-256 ${digest} */
#if !defined(__GNUC__) && !defined(__clang__)
#error "this compiler has no .incbin: use the tables of `embed: portable-c` in place of embed()"
#endif
#undef ${m}_BLOB
#ifdef ${m}_BLOB_FOLDER
#define ${m}_BLOB(name) ${m}_BLOB_FOLDER "/" name
#else
#define ${m}_BLOB(name) __FILE__ ".bin"
#endif
#undef HALBUILD_EMBED
#define HALBUILD_QUOTED(word) #word
#define HALBUILD_LABEL(prefix, name) HALBUILD_QUOTED(prefix) name
#if defined(__APPLE__)
#define HALBUILD_BEGIN(label) ".pushsection __TEXT,__const\n.private_extern " label "\n"
#define HALBUILD_END ".popsection\n"
#elif defined(_WIN32)
#define HALBUILD_BEGIN(label) ".section .rdata,\"dr\"\n"
#define HALBUILD_END ".text\n"
#else
#define HALBUILD_BEGIN(label) ".pushsection .rodata." label ",\"a\"\n.hidden " label "\n"
#define HALBUILD_END ".popsection\n"
#endif
#define HALBUILD_DEFINE(name, label, file, extent) \
  __asm__(HALBUILD_BEGIN(label) ".globl " label "\n.balign 16\n" label ":\n" \
          ".incbin \"" file "\"," extent "\n" HALBUILD_END); \
  extern const unsigned char name[] __asm__(label);
#define HALBUILD_EMBED(name, file, offset, bytes) \
  HALBUILD_DEFINE(name, HALBUILD_LABEL(__USER_LABEL_PREFIX__, #name), file, #offset "," #bytes)

