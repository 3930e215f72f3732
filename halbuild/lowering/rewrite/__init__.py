"""Rewrites of a kernel, from which an emitter makes quicker code. Each works on a copy."""
