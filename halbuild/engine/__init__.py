"""Runs a graph of actions: decides what is stale, and has doit and workers do it.

It knows no compiler. A build with nothing to do needs only `events`, `folder` and `stamps`, so
those import almost nothing.
"""
