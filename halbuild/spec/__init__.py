"""From YAML to a `Library`.

`nodes` reads YAML with positions and untouched scalars. `schema` says which keys there are, and
`decode` checks the nodes against the schema. `document` joins the files of a spec. `matrix` lists
each executable's combinations, `layers` stacks the keys that apply to one, and `variant` resolves
them. `library` drives these, and `limits` bounds the work.
"""
