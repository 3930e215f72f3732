"""PTX for NVIDIA's GPUs."""

from halbuild.backends.cuda.backend import Cuda

__all__ = ["Cuda"]
