"""What Vulkan asks of a device before it may run a SPIR-V module.

The build records needs by the names in `registry`. The Python runtime and the generated C header
both find those names in a device's structs by the same table, and compare them by `requirements`.
"""
