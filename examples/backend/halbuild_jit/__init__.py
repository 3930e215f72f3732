"""A backend that ships LLVM bitcode, and a device that compiles it for the CPU it runs on."""
