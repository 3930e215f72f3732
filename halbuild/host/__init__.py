"""All code that knows the operating system. Only Linux has been tried: see docs/targets.md.

A build with nothing to do imports this module, `locks` and `machine`, so they import little.
"""
