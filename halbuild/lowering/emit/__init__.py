"""Writing a `ScalarKernel` as LLVM IR.

`cpu` and `gpu` specialise the shared `flow`, and `nvptx` gives `gpu` NVIDIA's instructions.
"""
