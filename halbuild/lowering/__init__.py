"""Vulkan SPIR-V to LLVM IR, for CPUs and for CUDA. docs/lowering.md explains the method.

read/                     SPIR-V -> the scalar, structured form of `ir`
divergence.py, shapes.py  which branches and values differ between invocations, and how
emit/                     that form -> LLVM IR, as text
maths/                    the transcendental functions
"""
