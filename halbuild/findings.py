"""The import path under which `BuildFailed` is documented."""

from halbuild.engine.diagnostics import BuildFailed

__all__ = ["BuildFailed"]
