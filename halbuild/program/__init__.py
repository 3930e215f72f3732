"""The host half of the pipeline: from a spec's functions and constants to a manifest's.

`check` compares each dispatch with its export's layout, and `uses` each resource with its binding.
`schedule` places barriers and transients, `sites` says how each export is used, and `pools` lays
out the constants that `arrays` reads.
"""
