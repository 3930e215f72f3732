"""The speed of the generated code. docs/benchmarks/kernels.md has the results."""
