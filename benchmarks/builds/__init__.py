"""halbuild beside Ninja + glslc, on each kind of build. See docs/benchmarks/builds.md."""
