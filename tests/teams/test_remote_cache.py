"""Colleagues who share a real nginx."""

import base64
import hashlib
import io
import json
import os
import re
import select
import shutil
import socket
import socketserver
import sys
import threading
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import numpy as np
import pytest
from msgspec.structs import replace
from project import kernel

import halbuild
from benchmarks.teams.servers import Nginx, free_port
from halbuild.cache import action_result

PACKAGE_ONLY = ["package:m"]


@pytest.fixture
def serve(tmp_path, monkeypatch):
    def start(directives="", **options):
        server = stack.enter_context(closing(Nginx(tmp_path, directives, **options)))
        monkeypatch.setenv("HALBUILD_REMOTE_CACHE", f"{server.url}/team/a")
        server.ac, server.cas = server.data / "team/a/ac", server.data / "team/a/cas"
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def nginx(serve):
    return serve()


@pytest.fixture(scope="module")
def first_upload():
    return {}


@pytest.fixture
def shared(project, team, nginx, first_upload):
    """What a colleague has built and uploaded. The project is then a fresh checkout."""
    if not first_upload:
        assert project.build().err == ""
        first_upload.update(built=project.files(), served=project.files(nginx.data))
        team.check_out()
        nginx.requests()
    for path, data in first_upload["served"].items():
        project.write(nginx.data / path, data)
    return first_upload["built"]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def rewrite(nginx, change):
    """Give the server records that are intact, and wrong."""
    for path in nginx.ac.iterdir():
        entry, sizes = action_result.decode(path.read_bytes())
        record = change(entry.record)
        sizes = {digest: sizes.get(digest, 1) for digest in record.blobs()}
        path.write_bytes(
            action_result.encode(action_result.RemoteEntry(record, entry.read_sets), sizes)
        )


def test_a_second_checkout_compiles_nothing_and_fetches_only_what_it_needs(project, nginx, shared):
    outcome = project.build()
    assert (outcome.ran, outcome.err, project.files()) == (PACKAGE_ONLY, "", shared)
    requests = nginx.requests()
    assert {(method, status) for _, method, _, status in requests} == {("GET", "200")}
    blobs = [(nginx.data / path[1:]).read_bytes() for _, _, path, _ in requests if "/cas/" in path]
    code = [blob for blob in blobs if not blob.startswith((b"{", b"["))]
    assert sorted(code) == sorted(data for path, data in shared.items() if path.endswith(".spv"))
    assert len(requests) == len(outcome.cached) + len(blobs)
    assert len({connection for connection, *_ in requests}) < len(requests) / 2
    assert project.build().did_nothing and not nginx.requests()


def test_every_backend_with_constants_dumps_and_warnings_is_shared(project, team, nginx):
    np.save(data := io.BytesIO(), np.arange(100_000, dtype=np.float32))
    project.write("x.npy", data.getvalue())
    project.write("w.comp", kernel(before="#extension GL_EXT_unheard_of : warn"))
    project.spec(
        """
        executables: {a: w.comp, b: {source: w.comp, optimize: none}}
        constants: {x: x.npy}
        functions:
          f:
            outputs: {y: {dtype: f32, shape: [64]}}
            dispatches: [{export: a, bindings: [x, y], push: {n: 64}, workload: 64}]
        """,
        "[vulkan-spirv, llvm-cpu, cuda]",
    )
    first, files = project.build("--dump-intermediates"), project.files()
    team.check_out()
    second = project.build("--dump-intermediates")
    assert (second.ran, project.files()) == (["dump:m/package", *PACKAGE_ONLY], files)
    assert "GL_EXT_unheard_of" in second.err and second.err == first.err


def test_each_branch_finds_its_own_results(project, team, shared):
    branches = {"const float GAIN = 2.0;\n": shared}
    project.write("inc/more.glsl", "const float GAIN = 4.0;\n")
    for header in ("const float GAIN = 3.0;\n", '#include "more.glsl"\n'):
        project.write("inc/gain.glsl", header)
        assert len(project.build().stage("translate")) == 3
        branches[header] = project.files()
        team.check_out()
    for header, files in branches.items():
        project.write("inc/gain.glsl", header)
        assert (project.build().ran, project.files()) == (PACKAGE_ONLY, files)
        team.check_out()


def test_a_new_header_that_hides_the_shared_one_is_compiled(project, shared):
    project.write("gain.glsl", "const float GAIN = 5.0;\n")
    assert len(project.build().stage("translate")) == 3


def test_a_comment_edit_reuses_the_shared_results(project, shared):
    project.edit("inc/gain.glsl", "const", "// a comment\nconst")
    assert (project.build().ran, project.files()) == (PACKAGE_ONLY, shared)


def test_the_inputs_of_a_task_that_must_run_are_fetched(project, shared):
    project.edit("halbuild.yaml", "source:", "optimize: size, source:")
    outcome = project.build()
    assert len(outcome.stage("translate")) == 3
    assert not outcome.stage("materialize") and not outcome.stage("configure")


def test_what_only_the_local_cache_had_is_uploaded_once(project, team, nginx):
    project.build("--remote-cache", "")
    assert not nginx.requests()
    for uploads in (True, False):
        shutil.rmtree("build")
        assert project.build().ran == PACKAGE_ONLY
        assert any(method == "PUT" for _, method, *_ in nginx.requests()) == uploads
    team.check_out()
    assert project.build().ran == PACKAGE_ONLY


def test_a_failed_build_shares_what_it_finished(project, team, nginx):
    project.edit("k.comp", "void main", "#if N == 3\n#error no\n#endif\nvoid main")
    project.build("-k", status=1)
    team.check_out()
    assert project.build("-k", status=1).ran == []


def test_read_only_and_dry_and_uncached_builds_write_nothing(project, nginx, shared, monkeypatch):
    project.build("-n")
    project.build("--no-cache", "-o", "other")
    assert not nginx.requests()
    project.edit("halbuild.yaml", "1..3", "1..4")
    assert project.build("--remote-read-only").stage("translate") == ["k4/vk"]
    monkeypatch.setenv("HALBUILD_REMOTE_READ_ONLY", "1")
    project.edit("halbuild.yaml", "1..4", "1..5")
    assert project.build().stage("translate") == ["k5/vk"]
    assert {method for _, method, *_ in nginx.requests()} == {"GET"}


@pytest.mark.parametrize(
    ("folder", "damage"),
    [
        ("cas", lambda data: data[:-1] + b"?"),
        ("ac", lambda data: data[: len(data) // 2]),
        ("ac", lambda data: data.replace(b'"contents":"eyJy', b'"contents":"eyJz')),
    ],
)
def test_damaged_results_cost_one_warning_and_are_uploaded_again(
    project, team, nginx, shared, folder, damage
):
    for path in getattr(nginx, folder).iterdir():
        path.write_bytes(damage(path.read_bytes()))
    (warning,) = project.build().err.splitlines()
    assert "sent something damaged" in warning and project.files() == shared
    team.check_out()
    outcome = project.build()
    assert (outcome.ran, outcome.err) == (PACKAGE_ONLY, "")


def test_blobs_that_the_server_evicted_are_rebuilt_without_a_warning(project, team, nginx, shared):
    shutil.rmtree(nginx.cas)
    assert (project.build().err, project.files()) == ("", shared)
    team.check_out()
    assert project.build().ran == PACKAGE_ONLY


@pytest.mark.parametrize(
    "name",
    [
        "../k.comp",
        "{root}/k.comp",
        ".halbuild/lock",
        "binaries/other_k1_vk.spv",
        "binaries/m_k1_x.spv",
    ],
)
def test_a_record_cannot_write_outside_its_tasks_outputs(project, nginx, shared, name):
    name, source = name.format(root=project.root), (project / "k.comp").read_bytes()
    rewrite(nginx, lambda r: replace(r, files={name: r.products[0]}) if r.files else r)
    assert "sent something damaged" in project.build().err
    assert (project.files(), (project / "k.comp").read_bytes()) == (shared, source)


@pytest.mark.parametrize(
    "change",
    [
        lambda record: replace(record, key="0" * 64),
        lambda record: replace(record, dumps={"txt": record.products[0]}),
        lambda record: replace(record, products=("../../elsewhere", "x")),
    ],
)
def test_a_record_that_does_not_match_its_key_is_not_used(project, nginx, shared, change):
    rewrite(nginx, change)
    outcome = project.build()
    assert "sent something damaged" in outcome.err
    assert (outcome.cached, project.files()) == ([], shared)


def test_uploads_keep_to_the_rules_of_bazel_remote(project, team, serve):
    """It serves a result only while it has each file that is not inline, at the size given."""
    nginx = serve("""
        set $asked "$uri $http_accept $content_type";
        if ($asked ~ "/ac/(?!.* application/json application/json$)") { return 400; }
        if ($http_transfer_encoding) { return 400; }
        """)
    assert project.build().err == ""
    order = [path.rpartition("/")[2] for _, method, path, _ in nginx.requests() if method == "PUT"]
    for path in nginx.ac.iterdir():
        files = json.loads(path.read_bytes())["outputFiles"]
        for file in files:
            digest, inline = file["digest"], base64.b64decode(file.get("contents", ""))
            data = inline or (nginx.cas / digest["hash"]).read_bytes()
            assert digest == {"hash": sha256(data), "sizeBytes": len(data)}
            assert inline or order.index(digest["hash"]) < order.index(path.name)
            assert re.fullmatch(r"\w[\w./]*", file["path"])
            digest["sizeBytes"] = str(len(data))  # as protobuf prints it
        path.write_text(json.dumps({"outputFiles": files, "executionMetadata": {"worker": "w"}}))
    team.check_out()
    assert project.build().ran == PACKAGE_ONLY


@pytest.mark.parametrize(
    ("header", "variables"),
    [
        ("Bearer s3cret", {"_TOKEN": "s3cret\n"}),
        ("Basic Y2k6czNjcmV0", {"_USER": "ci", "_PASSWORD": "s3cret"}),
        ("Basic Y2k6czNjcmV0", {"": "http://ci:s3cr%65t@{host}"}),
    ],
)
def test_credentials_are_sent_and_never_shown(project, team, serve, monkeypatch, header, variables):
    nginx = serve(f'if ($http_authorization != "{header}") {{ return 401; }}')

    def log_in(secret):
        for name, value in variables.items():
            value = value.format(host=nginx.url.removeprefix("http://")).replace("s3cr", secret)
            monkeypatch.setenv(f"HALBUILD_REMOTE_CACHE{name}", value)

    log_in("wr0ng")
    outcome = project.build()
    (warning,) = outcome.err.splitlines()
    assert "401 Unauthorized" in warning and "wr0ng" not in outcome.out + outcome.err
    shutil.rmtree("build")
    log_in("s3cr")
    assert project.build().err == "" and list(nginx.data.rglob("ac/*"))
    assert not [
        p
        for p in project.root.parent.rglob("build/**/*")
        if p.is_file() and b"s3cr" in p.read_bytes()
    ]


def test_a_server_that_refuses_uploads_is_still_read(project, nginx, shared, serve):
    nginx.close()
    serve("if ($request_method = PUT) { return 403; }")
    project.edit("halbuild.yaml", "1..3", "1..4")
    outcome = project.build()
    (warning,) = outcome.err.splitlines()
    assert "refused an upload: 403" in warning and outcome.stage("translate") == ["k4/vk"]


@pytest.fixture
def tls_nginx(project, serve, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    made = project.shell(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc"),
        *("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", key, "-out", certificate),
    )
    assert made.status == 0, made.err
    nginx = serve(f"ssl_certificate {certificate}; ssl_certificate_key {key};", tls=True)
    nginx.certificate = certificate
    return nginx


@pytest.fixture
def proxy(monkeypatch):
    """A proxy that reaches only the test's cache. It notes the head of each connection."""

    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            head = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))
            server.heads.append(head.decode())
            port = urlsplit(os.environ["HALBUILD_REMOTE_CACHE"]).port
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as upstream:
                if head.startswith(b"CONNECT"):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:  # nginx takes a whole URL in place of a path.
                    upstream.sendall(head + b"\r\n")
                other = {self.request: upstream, upstream: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 128

    monkeypatch.setenv("no_proxy", "")
    with Server(("127.0.0.1", 0), Handler) as server:
        server.heads, server.host = [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_requests_go_through_the_proxy_for_their_scheme(
    project, team, proxy, request, monkeypatch, scheme
):
    nginx = request.getfixturevalue("tls_nginx" if scheme == "https" else "nginx")
    monkeypatch.setenv("SSL_CERT_FILE", str(getattr(nginx, "certificate", "")))
    monkeypatch.setenv(f"{scheme}_proxy", f"http://ci:s3cr%65t@{proxy.host}")
    assert project.build().err == ""
    team.check_out()
    assert project.build().ran == PACKAGE_ONLY
    assert len(proxy.heads) >= len({connection for connection, *_ in nginx.requests()}) > 0
    assert all("Proxy-Authorization: Basic Y2k6czNjcmV0" in head for head in proxy.heads)
    assert all(head.startswith("CONNECT") == (scheme == "https") for head in proxy.heads)


def test_a_host_in_no_proxy_is_reached_directly(project, shared, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.host)
    monkeypatch.setenv("no_proxy", "example.com, 127.0.0.1")
    assert (project.build().ran, proxy.heads) == (PACKAGE_ONLY, [])


def test_a_dead_proxy_is_a_warning_and_a_malformed_one_an_error(project, shared, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", "socks5://ci:s3cret@127.0.0.1:1")
    error = project.error(status=2)
    assert "http_proxy is not of the form" in error and "s3cret" not in error
    monkeypatch.setenv("http_proxy", f"ci:s3cret@127.0.0.1:{free_port()}")
    (warning,) = project.build().err.splitlines()
    assert "(Connection refused) through the proxy" in warning and "s3cret" not in warning


def test_https_needs_a_certificate_that_is_trusted(project, team, tls_nginx, monkeypatch):
    nginx, certificate = tls_nginx, tls_nginx.certificate
    assert "certificate verify failed" in project.build().err and not nginx.requests()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    shutil.rmtree("build")
    assert project.build().err == ""
    team.check_out()
    assert project.build().ran == PACKAGE_ONLY


def test_python_and_doit_take_the_same_options(project, team, nginx, shared, monkeypatch):
    url = os.environ["HALBUILD_REMOTE_CACHE"]
    monkeypatch.delenv("HALBUILD_REMOTE_CACHE")
    assert list(halbuild.build(remote_cache=url, jobs=1).ran) == PACKAGE_ONLY
    team.check_out()
    nginx.requests()
    project.write("dodo.py", f"import halbuild\ntask_k = halbuild.doit_tasks(remote_cache='{url}')")
    outcome = project.shell(sys.executable, "-m", "doit")
    assert (outcome.status, project.files()) == (0, shared), outcome.err
    assert {(method, status) for _, method, _, status in nginx.requests()} == {("GET", "200")}


def test_a_python_generators_results_are_shared_while_its_modules_are_equal(project, team, nginx):
    team.generate_with_python()
    project.build()
    team.check_out()
    assert project.build().ran == PACKAGE_ONLY
    team.check_out()
    project.write("weights.py", "W = 9.0")
    project.build()
    assert np.float32(9).tobytes() in project.binary("k1")


def test_a_colleague_runs_only_the_tests_that_nobody_has_passed(project, team, nginx):
    def tested():
        outcome = project.run("test", "--json", "-j", "1")
        assert outcome.status == 0, outcome.err
        assert [test["status"] for test in outcome.tests] == ["passed"] * 3
        return outcome.stage("test")

    project.edit("halbuild.yaml", "vk: {backend: vulkan-spirv}}", "cpu: {backend: llvm-cpu}}")
    project.edit("halbuild.yaml", "module:", 'tests: {"k*": checks.py:f}\nmodule:')
    dispatch = "case.dispatch(1, [np.ones(1, 'f4'), y := np.ones(1, 'f4')], {'n': 1})"
    check = "assert y[0] == 2 * int(case.axes['n'])"
    project.write("checks.py", f"import numpy as np\ndef f(case):\n  {dispatch}\n  {check}\n")
    assert len(tested()) == 3
    team.check_out()
    assert tested() == []
    team.check_out()
    project.edit("checks.py", "== 2", "== 2.0")
    assert len(tested()) == 3
