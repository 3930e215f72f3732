"""Writing a `ScalarKernel` as LLVM IR. `cpu` and `cuda` specialise the shared `flow`."""
