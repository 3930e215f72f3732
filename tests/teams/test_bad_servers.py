"""Whatever a cache server does, the build is right, warns once, and ends."""

import socketserver
import threading
import time
from contextlib import ExitStack, suppress

import pytest

import halbuild
from benchmarks.teams.servers import free_port
from halbuild.engine.events import Listener

MISS = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
STORED = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


@pytest.fixture
def serve():
    """A server whose answer to each request is `respond(method, write)`. False hangs up."""

    def start(respond):
        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                with suppress(OSError):
                    while head := list(iter(lambda: self.rfile.readline().strip(), b"")):
                        lengths = [h.split()[1] for h in head if h.startswith(b"Content-Length")]
                        self.rfile.read(sum(map(int, lengths)))
                        if respond(head[0].split()[0].decode(), self.wfile.write) is False:
                            return

        class Server(socketserver.ThreadingTCPServer):
            daemon_threads = True
            request_queue_size = 128

        server = stack.enter_context(Server(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_address[1]}"

    with ExitStack() as stack:
        yield start


def silent(method, write):
    pass


def trickles(method, write):
    """Never for long enough without a byte for a socket to time out."""
    write(b"HTTP/1.1 200 OK\r\nServer: ")
    while write(b"z"):
        time.sleep(0.05)


def sluggish(method, write):
    """Each answer is within the timeout, and all of them are not."""
    time.sleep(0.7)
    write(MISS if method == "GET" else STORED)


def swallows_uploads(method, write):
    if method == "GET":
        write(MISS)


def answers(text):
    return lambda method, write: write(text) and False


@pytest.mark.parametrize(
    ("respond", "warning"),
    [
        (None, "failed (Connection refused)"),
        (silent, "is too slow"),
        (trickles, "is too slow"),
        (sluggish, "is too slow"),
        (swallows_uploads, "is too slow"),
        (answers(b"SSH-2.0\r\n"), "failed (BadStatusLine)"),
        (answers(b"HTTP/1.1 503 Busy\r\n\r\n"), "answered 503"),
        (answers(b"HTTP/1.1 302 Found\r\nLocation: /log-in\r\n\r\n"), "answered 302"),
        (answers(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"), "failed (IncompleteRead)"),
        (answers(b"HTTP/1.1 200 OK\r\n\r\n<html>\xff"), "sent something damaged"),
    ],
)
def test_a_faulty_server_costs_one_warning_and_the_build_completes(
    project, team, serve, respond, warning
):
    url = serve(respond) if respond else f"http://127.0.0.1:{free_port()}"
    outcome = project.build("--remote-cache", url, "--remote-timeout", "1")
    (said,) = outcome.err.splitlines()
    assert said.startswith(f"halbuild: warning: the remote cache at {url} {warning}")
    assert len(outcome.stage("translate")) == 3 and "package:m" in outcome.ran


def test_a_server_may_close_a_kept_connection_without_notice(project, team, serve):
    url = serve(lambda method, write: write(MISS if method == "GET" else STORED) and False)
    assert project.build("--remote-cache", url).err == ""


def test_lookups_are_concurrent_and_no_task_waits_for_an_upload(project, team, serve):
    three_at_once, packaged, uploads = threading.Barrier(3), threading.Event(), []
    lookups = iter(range(3))

    def respond(method, write):
        if method == "GET" and next(lookups, None) is not None:
            three_at_once.wait(30)
        if method == "PUT":
            uploads.append(packaged.wait(30))
        write(MISS if method == "GET" else STORED)

    class Watcher(Listener):
        def ended(self, action, ending, diagnostics):
            if action.id == "package:m":
                packaged.set()

    halbuild.build(remote_cache=serve(respond), remote_timeout=100, jobs=1, listener=Watcher())
    assert not three_at_once.broken and set(uploads) == {True}


@pytest.mark.parametrize(
    "url", ["s3cret", "grpc://u:s3cret@127.0.0.1", "http://u:s3cret", "http://127.0.0.1/?k=s3cret"]
)
def test_a_bad_url_is_an_error_that_does_not_repeat_it(project, team, url):
    error = project.error("--remote-cache", url, status=2)
    assert "http[s]://HOST" in error and "s3cret" not in error


def test_contradictory_flags_are_errors(project, team):
    assert "turned off" in project.error("--no-cache", "--remote-cache", "url", status=2)
    assert "for the dask" in project.error("--executor", "local", "--scheduler", "a", status=2)
