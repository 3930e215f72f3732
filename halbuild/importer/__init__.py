"""From the compiler commands of an existing build to a spec.

`logs` finds the commands, with `shell` to split them. `glslc` and `glslang` turn their flags,
through a `CommandLine`, into a `Compilation`, and `naming` names these. `convert` settles what the
whole spec shares. For the `draft` of the rest, `grids` finds the matrices in the names, `factor`
says each one's keys in few words, `entries` chooses the shortest, and `sharing` lifts out the axes
that recur. `writer` lays out the YAML.
"""
