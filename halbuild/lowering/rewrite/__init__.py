"""Rewrites of a kernel that an emitter can make quicker code of. Each leaves the original as it is."""
