"""What the code for CPUs and CUDA is built to assume, and the drivers must therefore provide."""

BINDING_ALIGNMENT = 16
CPU_SUBGROUP_SIZE = 8
