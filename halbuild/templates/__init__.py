"""Jinja templates, rendered in a sandbox that records what they read and where each line is from.

Only the workers import this package.
"""

from halbuild.templates.rendering import render
from halbuild.templates.values import values_of

__all__ = ["render", "values_of"]
