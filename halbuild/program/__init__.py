"""The host half of the pipeline: from a spec's functions and constants to a manifest's.

`check` compares each dispatch with its export's layout, and says how each export is used. `uses`
compares a resource's type and size with a binding's. `schedule` places barriers and transients,
with `first_fit`, and `pools` lays out the constants that `arrays` reads.
"""
