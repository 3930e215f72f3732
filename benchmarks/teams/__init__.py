"""What a remote cache and a Dask cluster gain and cost."""
