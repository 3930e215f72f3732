"""halbuild: make for compute kernels."""

from halbuild.api import build, doit_tasks

__all__ = ["build", "doit_tasks"]
__version__ = "0.1.0"
