"""Writing a `Kernel` as LLVM IR: `flow` is shared, and `cpu` and `cuda` fill it in."""
