"""Compiling on a Dask cluster whose workers share no file with the client.

doit still decides what runs and when. `pool` takes the engine's orders, `dispatch` gathers them
into batches for the workers that `link` can reach, and `site` runs them there.
"""
