"""From the compiler commands of an existing build to a spec.

`logs` finds the commands, with `shell` to split them. `glslc`, `glslang`, `external` and
`spirv_opt` turn each command into a `Compilation`, which `headers` and `shifts` keep true to the
command, and `native` frees of dxc and slangc where it can. `convert` names the executables and
finds the keys that all of them share. `grids` finds matrices in the names, `factor` writes a matrix
as one of the spec's `entries`, with `naming` and `patterns`, and `grouping` chooses the shortest
set of entries. `sharing` says once what those repeat, and `writer` lays out the YAML.
"""
