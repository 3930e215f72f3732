"""SPIR-V for Vulkan."""

from halbuild.backends.vulkan_spirv.backend import VulkanSpirv

__all__ = ["VulkanSpirv"]
