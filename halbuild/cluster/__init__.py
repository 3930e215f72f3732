"""Compiling on a Dask cluster whose workers share no file with the client.

doit still decides what runs and when. `pool` takes the engine's requests, `dispatch` gathers them
into batches for the workers that `client` can reach, and `worker` runs them there.
"""
