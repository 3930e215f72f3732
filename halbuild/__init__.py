"""halbuild: make for compute kernels."""

__version__ = "0.1.0"
