"""Runs a graph of actions: decides what is stale, and has doit and workers do it.

It knows no compiler. `folder`, `sealed` and `snapshot` serve the build with nothing to do, and so
import almost nothing, not even `typing`.
"""
