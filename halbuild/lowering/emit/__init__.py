"""Writing a `ScalarKernel` as LLVM IR: `flow` is shared, and `cpu` and `cuda` fill it in."""
