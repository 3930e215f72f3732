"""From YAML to a `Library`.

`nodes` reads YAML with positions and untouched scalars. `schema` says which keys there are, and
`decode` checks nodes against it. `document` joins the files of a spec, `matrix` enumerates each
executable's combinations, and `variants` settles every key of each.
"""
