"""Servers that refuse an upload before they have read it, or put it off, as bazel-remote does."""

import hashlib
import http.server
import io
import itertools
import socket
import ssl
import struct
import threading
from contextlib import ExitStack

import numpy as np
import pytest

from halbuild.cache.http_client import HttpClient, UploadBroken

LARGE = 16 << 20
"""More than the sockets' buffers hold, so that the client is still sending."""
SILENCE = 0


@pytest.fixture
def serve():
    """A cache in memory. If `refusal(method, length)` gives a status, that is sent at once, and the
    connection is reset with the body unread."""

    def start(refusal, tls=None):
        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def answer(self, status, body=b""):
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body * (self.command == "GET"))

            def respond(self):
                length = int(self.headers.get("Content-Length", 0))
                if (status := refusal(self.command, length)) is not None:
                    if status != SILENCE:
                        self.answer(status)
                    linger = struct.pack("ii", 1, 0)
                    self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                    self.close_connection = True
                elif self.command == "PUT":
                    server.files[self.path] = self.rfile.read(length)
                    self.answer(200)
                else:
                    found = server.files.get(self.path)
                    self.answer(404 if found is None else 200, found or b"")

            do_GET = do_HEAD = do_PUT = respond

            def log_message(self, *_):
                pass

        class Server(http.server.ThreadingHTTPServer):
            request_queue_size = 128

            def shutdown_request(self, request):
                request.close()

            def handle_error(self, *_):
                pass

        server = stack.enter_context(Server(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.files, server.url = {}, f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture(params=["http", "https"])
def tls(request, project, monkeypatch):
    if request.param == "http":
        return None
    made = project.shell(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=test"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"),
    )
    assert made.status == 0, made.err
    monkeypatch.setenv("SSL_CERT_FILE", str(project / "cert.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    return context


@pytest.mark.parametrize("status", [400, 401, 507, SILENCE])
def test_reading_goes_on_after_an_upload_is_refused_unread(serve, tls, status):
    server, warnings = serve(lambda method, _: status if method == "PUT" else None, tls), []
    server.files["/cas/x"], body = b"kept", io.BytesIO()
    client = HttpClient(server.url, 60, warnings.append)
    try:
        chunks = [bytes(LARGE // 16)] * 16
        answer = client.request("PUT", "cas/y", {"Content-Length": str(LARGE)}, send=lambda: chunks)
    except UploadBroken:
        assert status == SILENCE
    else:
        assert answer.status == status
    assert client.request("GET", "cas/x", {}, receive=body).ok
    client.close()
    assert (body.getvalue(), warnings) == (b"kept", [])


@pytest.mark.parametrize(
    ("status", "warning"), [(400, "refused an upload: 400"), (SILENCE, "broke off an upload")]
)
def test_a_blob_that_is_too_large_costs_only_its_own_result(project, team, serve, status, warning):
    np.save(project / "x.npy", np.arange(LARGE // 4, dtype=np.float32))
    program = """constants: {x: x.npy}
functions:
  f:
    outputs: {y: {dtype: f32, shape: [64]}}
    dispatches: [{export: k1, bindings: [x, y], push: {n: 64}, workload: 64}]
"""
    project.edit("halbuild.yaml", "module:", f"{program}module:")
    server = serve(lambda _, length: status if length >= LARGE else None)
    (said,) = project.build("--remote-cache", server.url).err.splitlines()
    assert warning in said
    team.check_out()
    assert project.build("--remote-cache", server.url).ran == ["pool:m", "package:m"]


@pytest.mark.parametrize("status", [429, 507])
def test_an_upload_that_is_put_off_is_sent_again(project, team, serve, status):
    uploads = itertools.count()
    server = serve(lambda method, _: status if method == "PUT" and next(uploads) < 20 else None)
    assert project.build("--remote-cache", server.url).err == ""
    blobs = {path: data for path, data in server.files.items() if path.startswith("/cas/")}
    assert all(path.endswith(hashlib.sha256(data).hexdigest()) for path, data in blobs.items())
    team.check_out()
    assert project.build("--remote-cache", server.url).ran == ["package:m"]


def test_a_server_that_stays_full_costs_one_warning_and_is_still_read(project, team, serve):
    full = threading.Event()
    server = serve(lambda method, _: 507 if method == "PUT" and full.is_set() else None)
    project.build("--remote-cache", server.url)
    full.set()
    team.check_out()
    project.edit("halbuild.yaml", "1..3", "1..4")
    outcome = project.build("--remote-cache", server.url, "--remote-timeout", "1")
    (said,) = outcome.err.splitlines()
    assert "refused an upload: 507" in said and outcome.stage("translate") == ["k4/vk"]


def test_a_lookup_that_is_put_off_is_only_a_miss(project, team, serve):
    lookups = itertools.count()
    server = serve(lambda method, _: 507 if method == "GET" and next(lookups) < 3 else None)
    (said,) = project.build("--remote-cache", server.url).err.splitlines()
    assert "is busy (507 Insufficient Storage)" in said
    team.check_out()
    assert project.build("--remote-cache", server.url).ran == ["package:m"]
