"""C that describes a package, for programs that have no Python.

`catalogue` arranges a manifest by export. `push`, `tables` and `vulkan` each write one
part of the C from it, and `writer` puts those parts into the files in `templates/`.
"""
