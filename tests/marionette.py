"""A client for Marionette, which drives Debian's Firefox. Playwright needs a build of its own."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

KEYS = {
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Escape": "\ue00c",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}
_PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True}
_PATIENCE = 120


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self.call("WebDriver:NewSession")

    def call(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def press(self, *keys):
        """Each is one character, or is named in KEYS."""
        strokes = [{"type": t, "value": KEYS.get(k, k)} for k in keys for t in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": strokes}
        self.call("WebDriver:PerformActions", actions=[keyboard])

    def expect(self, expression, expected):
        """Wait for an expression in the page to have a value."""
        script, deadline = f"return {expression}", time.monotonic() + _PATIENCE / 4
        while (found := self.call("WebDriver:ExecuteScript", script=script)["value"]) != expected:
            assert time.monotonic() < deadline, f"{expression} is {found!r}, not {expected!r}"
            time.sleep(0.02)

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@contextmanager
def firefox(program, profile):
    """Headless Firefox, with a new profile in an empty folder."""
    lines = (f"user_pref({json.dumps(list(pair))[1:-1]});\n" for pair in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + _PATIENCE
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            address = "127.0.0.1", int(port.read_text())
            with (
                socket.create_connection(address, _PATIENCE) as link,
                link.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
