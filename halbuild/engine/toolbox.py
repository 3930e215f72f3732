"""The tools of one build: what each is, as far as keys go, and installing it on first need."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from halbuild.engine.files import Files
from halbuild.engine.pool import Pool
from halbuild.engine.state import State
from halbuild.errors import HalbuildError
from halbuild.model.action import Digest, digest_of
from halbuild.model.tool import Tool


class Toolbox:
    def __init__(self, files: Files, state: State, pool: Pool, note: Callable[[str], None]) -> None:
        self.versions: dict[str, Any] = {}
        """By the tool's `repr`."""
        self.files: dict[str, Digest | None] = {}
        """Those that were looked at to find the versions."""
        self._disk = files
        self._state = state
        self._pool = pool
        self._note = note
        self._digests: dict[tuple[Tool, ...], Digest] = {}
        self._installed: set[Tool] = set()
        self._install_lock = threading.Lock()

    def digest(self, tools: tuple[Tool, ...]) -> Digest:
        if not (digest := self._digests.get(tools)):
            description = msgspec.json.encode(list(map(self._version, tools)))
            digest = self._digests[tools] = digest_of(description)
            if not self._state.tools(digest):
                self._state.set_tools(digest, description)
        return digest

    def are_as_in(self, versions: Mapping[str, Any], tools: Iterable[Tool]) -> bool:
        return all(self._version(tool) == versions.get(repr(tool)) for tool in tools)

    def install(self, tools: tuple[Tool, ...]) -> None:
        with self._install_lock:
            for tool in set(tools) - self._installed:
                self._pool.check()
                if not tool.installed():
                    self._note(f"installing {tool.name} (once)")
                    try:
                        tool.install()
                    except HalbuildError:
                        self._pool.stop()  # or every waiting thread would try in its turn
                        raise
                self._installed.add(tool)

    def _version(self, tool: Tool) -> object:
        if not (version := self.versions.get(repr(tool))):
            identity = tool.identity()
            files = {path: self._disk.digest(path) for path in identity.files}
            self.files |= files
            version = tool.name, identity.version, list(filter(None, files.values()))
            self.versions[repr(tool)] = version
        self._pool.expect(tool.name, version)
        return version
