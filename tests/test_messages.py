"""An error shows no credential, and names the way out of what the machine refuses."""

import errno
import http.server
import os
import resource
import subprocess
import sys
import threading
from base64 import b64encode

import pytest
from project import COMMAND, kernel

from halbuild.errors import redacted


@pytest.fixture
def library(project):
    project.write("k.comp", kernel())
    project.spec("executables: {a: k.comp, b: {source: k.comp, optimize: none}}")
    return project


@pytest.fixture
def mirror(project, monkeypatch):
    """A conda mirror that has nothing, on a machine that has no toolchain yet."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.authorizations.add(self.headers["Authorization"])
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.authorizations, server.host = set(), f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("XDG_CACHE_HOME", str(project / "../home"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at 'https://ci:p@ss/w@h/x': no", "at 'https://***@h/x': no"),
        ("(http://h/t/abc/ch?key=1)", "(http://h/t/***/ch?***)"),
        ("/a/https:/token@h", "/a/https:/***@h"),
        ("k.ll:3: use of @x, see https://h/a/b?", "k.ll:3: use of @x, see https://h/a/b?"),
    ],
)
def test_only_the_secret_parts_of_a_url_are_hidden(text, shown):
    assert redacted(text) == shown


@pytest.mark.parametrize(
    "channel",
    [
        "http://ci:s3cret@{}/channel",
        "http://ci:my s3cret@ s3cret@{}/channel",
        "http://s3cret@{}/channel",
        "http://{}/t/s3cret/channel",
        "http://{}/channel?signature=s3cret",
    ],
)
def test_a_failed_install_shows_the_mirror_without_its_credentials(
    project, mirror, monkeypatch, channel
):
    monkeypatch.setenv("HALBUILD_CONDA_CHANNEL", channel.format(mirror.host))
    outcome = project.run("toolchain", "--install", "lld")
    assert outcome.status == 1 and mirror.host in outcome.err and "404" in outcome.err
    assert "s3cret" not in outcome.out + outcome.err


def test_a_mirror_gets_its_password_but_no_command_line_does(project, mirror, monkeypatch):
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda c, **keys: commands.append(c) or run(c, **keys))
    monkeypatch.setenv("HALBUILD_CONDA_CHANNEL", f"http://ci:s3cret@{mirror.host}/channel")
    project.run("toolchain", "--install", "lld")
    assert mirror.authorizations == {f"Basic {b64encode(b'ci:s3cret').decode()}"}
    assert commands and "s3cret" not in str(commands)


@pytest.mark.parametrize(
    "words",
    [
        ["build", "--remote-cahce", "http://ci:s3cret@{}"],
        ["build", "--remote-cahce=http://ci:s3cret@{}"],
        ["build", "--remote-read-only", "http://ci:s3cret@{}"],
        ["build", "--remote-timeout", "http://ci:s3cret@{}"],
        ["build", "--scheduler", "ci:s3cret@{}"],
        ["inspect", "http://ci:s3cret@{}/m.halpkg"],
    ],
)
def test_a_url_in_the_wrong_place_is_repeated_without_its_password(library, words):
    with http.server.HTTPServer(("127.0.0.1", 0), None) as unused:
        outcome = library.run(*(word.format(f"127.0.0.1:{unused.server_port}") for word in words))
    assert outcome.status and "error" in outcome.err and "s3cret" not in outcome.out + outcome.err


def test_the_excerpt_of_a_spec_hides_a_password_and_keeps_its_caret(library):
    entry = '{defines: {U: "https://ci:s3cret@host/x"}, sauce: k.comp}'
    library.spec(f"executables: {{k: {entry}}}")
    _, line, caret, *_ = library.error(status=2).splitlines()
    assert "https://*********@host/x" in line and line[caret.index("^") :].startswith("sauce")


def test_a_cache_that_cannot_be_made_names_the_cause_and_the_ways_out(library):
    error = library.error("--cache", "k.comp/cache")
    assert "k.comp/cache: error: cannot make the cache: Not a directory" in error
    assert "HALBUILD_CACHE" in error and "--no-cache" in error
    assert library.build("--no-cache").ok


@pytest.mark.parametrize("blocked", ["tmp", "blobs", "entries"])
def test_a_cache_that_cannot_be_written_names_the_cause_and_the_ways_out(library, blocked):
    library.write(f"cache/{blocked}", "")
    error = library.error("--cache", "cache")
    assert "cache: error: cannot use the cache: Not a directory" in error and "--no-cache" in error


def test_a_full_cache_is_named(library):
    library.write("k.comp", kernel("y[i] += x[i];" * 5000))
    full = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))  # noqa: E731
    command = sys.executable, "-B", *COMMAND[1:], "build", "--cache", "cache"
    assert "cannot use the cache: File too large" in library.shell(*command, preexec_fn=full).err


def test_an_error_in_a_source_inside_the_caches_folder_does_not_blame_the_cache(library):
    library.write("k.comp", kernel("nonsense;"))
    assert "cannot use the cache" not in library.error("--cache", ".")


def test_a_toolchain_folder_that_cannot_be_made_names_the_ways_out(library, mirror, monkeypatch):
    monkeypatch.setenv("HALBUILD_CONDA_CHANNEL", f"http://{mirror.host}/channel")
    monkeypatch.setenv("XDG_CACHE_HOME", str(library / "k.comp"))
    error = library.error()
    assert "cannot install shaderc into" in error and "Not a directory" in error
    assert "XDG_CACHE_HOME" in error and "HALBUILD_TOOLCHAIN" in error


@pytest.mark.new_workers
@pytest.mark.parametrize("number", [errno.EAGAIN, errno.ENOMEM])
def test_a_worker_process_that_cannot_start_names_the_cause_and_the_way_out(
    library, monkeypatch, number
):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", refuse)
        error = library.error()
    assert f"cannot start a worker: {os.strerror(number)}" in error and "`-j N`" in error
    assert library.build().ok


@pytest.mark.parametrize("allowed", [0, 1, 2])
def test_a_thread_that_cannot_start_names_the_way_out(library, allowed):
    script = f"""if True:
        import itertools, sys, threading
        from halbuild import cli
        start, count = threading.Thread.start, itertools.count()

        def limited(thread):
            if next(count) >= {allowed}:
                raise RuntimeError("can't start new thread")
            start(thread)

        threading.Thread.start = limited
        sys.exit(cli.main(["build", "-j", "2"]))
    """
    outcome = library.shell(sys.executable, "-c", script)
    assert outcome.status == 1 and "Traceback" not in outcome.err
    assert (
        "cannot start a worker: can't start new thread" in outcome.err and "`-j N`" in outcome.err
    )
