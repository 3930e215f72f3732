"""All code that knows the operating system. Only Linux is tried: see docs/reference/targets.md.

A build with nothing to do imports this module, `locks` and `machine`, so they import little.
"""
