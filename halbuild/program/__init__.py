"""The host half of the pipeline: from a spec's functions and constants to a manifest's.

`check` holds each dispatch against its export's layout. `schedule` puts barriers between the
dispatches, `packing` lays out the transients, `sites` says how each export is used, and `pools`
lays out the constants that `arrays` reads.
"""
