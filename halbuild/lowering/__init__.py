"""Vulkan SPIR-V to LLVM IR, for CPUs and for CUDA. docs/internals/lowering.md explains the method.

ir/        a scalar, structured form, with its operations, verifier and printer
read/      SPIR-V -> that form
analysis/  which branches and values differ between invocations, and how
rewrite/   copies of a kernel that need fewer masks on a CPU
emit/      that form -> LLVM IR, as text
maths/     the transcendental functions
"""
