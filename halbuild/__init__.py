"""halbuild: make for compute kernels."""

TYPE_CHECKING = False  # The command has no time to import the API.
if TYPE_CHECKING:
    from halbuild.api import build, doit_tasks, graph

__all__ = ["build", "doit_tasks", "graph"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'halbuild' has no attribute '{name}'")
    from halbuild import api

    return getattr(api, name)
