"""halbuild beside Ninja + glslc, on each kind of build. docs/benchmarks.md has the results."""
