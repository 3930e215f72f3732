"""From a library to actions, in two waves, since buckets depend on what the first one finds.

`variants` plans materialize, configure and translate. `buckets` then plans link, serialize and
package. `steps` and `bucket_steps` are what those actions do in a worker.
"""
