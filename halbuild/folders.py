"""Where halbuild keeps things outside a build folder."""

import os


def user_cache(name: str) -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(os.path.join(base, "halbuild", name))
