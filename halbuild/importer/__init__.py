"""From the compiler commands of an existing build to a spec.

`logs` finds the commands, with `shell` to split them. `glslc` and `glslang` read their flags into
a `Compilation`. `convert` names these and settles what the whole spec shares. `grids` finds the
matrices in the names, `factor` says each one's keys in few words, `sharing` lifts out the axes
that recur, and `writer` lays out the YAML.
"""
