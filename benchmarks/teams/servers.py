"""A real nginx and a real Dask cluster, on loopback alone. The tests use them too."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from halbuild.host.machine import user_cache

_NGINX_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 512; }}
http {{
  log_format short '$connection $request_method $uri $status';
  access_log access.log short;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  scgi_temp_path tmp; uwsgi_temp_path tmp;
  server {{
    listen 127.0.0.1:{port} {listen};
    root data;
    dav_methods PUT;
    create_full_put_path on;
    client_max_body_size 0;
    {directives}
  }}
}}
"""
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class _Processes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: dict[str, psutil.Popen] = {}

    def cpu_seconds(self) -> float:
        """So far, with that of their children."""
        return sum(sum(process.cpu_times()[:4]) for process in self.family())

    def family(self) -> list[psutil.Process]:
        alive = [process for process in self.processes.values() if process.poll() is None]
        return [each for process in alive for each in (process, *process.children(recursive=True))]

    def kill(self, name: str) -> None:
        with suppress(psutil.NoSuchProcess):
            self.processes[name].kill()
        self.processes.pop(name).wait()

    def close(self) -> None:
        for name in list(self.processes):
            self.kill(name)

    def _start(self, name: str, command: list[str], environment: Mapping[str, str]) -> None:
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        with open(self.folder / name / "log", "w") as log:
            self.processes[name] = psutil.Popen(
                command, cwd=self.folder / name, env=environment, stdout=log, stderr=log
            )

    def _await(self, name: str, ready: Callable[[str], object]) -> None:
        """`ready` is given what the process has printed."""
        deadline = time.monotonic() + 120
        while not ready(log := (self.folder / name / "log").read_text()):
            if self.processes[name].poll() is not None or time.monotonic() > deadline:
                self.close()
                raise OSError(f"{name} did not start:\n{log}")
            time.sleep(0.02)


class Nginx(_Processes):
    def __init__(self, folder: Path, directives: str = "", *, tls: bool = False) -> None:
        super().__init__(folder)
        home, port = folder / "nginx", free_port()
        self.url = f"http{'s' * tls}://127.0.0.1:{port}"
        self.data, self._log = home / "data", home / "access.log"
        self.data.mkdir(parents=True, exist_ok=True)
        text = _NGINX_CONFIGURATION.format(port=port, listen="ssl" * tls, directives=directives)
        (home / "nginx.conf").write_text(text)
        (home / "nginx.pid").unlink(missing_ok=True)
        command = [_nginx_program(), "-p", str(home), "-c", "nginx.conf"]
        self._start("nginx", [*command, "-e", "stderr"], os.environ)
        self._await("nginx", lambda _: (home / "nginx.pid").exists())

    def requests(self) -> list[list[str]]:
        """Since the last call, each as its connection, method, path and status."""
        lines = self._log.read_text().splitlines()
        self._log.write_text("")
        return [line.split() for line in lines]


class Cluster(_Processes):
    """`dask scheduler`, and `dask worker`s that each have a folder of their own."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        super().__init__(folder)
        self._environment = environment
        contact = folder / "scheduler/contact.json"
        command = _dask("scheduler", "--port", "0", "--scheduler-file", str(contact))
        self._start("scheduler", command, environment)
        self._await("scheduler", lambda _: contact.exists() and contact.read_text().endswith("}"))
        self.address: str = json.loads(contact.read_text())["address"]

    def add_workers(
        self, *names: str, threads: int = 1, flags: tuple[str, ...] = (), **variables: str
    ) -> None:
        for name in names:
            own = ("--name", name, "--nthreads", str(threads), "--local-directory", "scratch")
            command = _dask("worker", self.address, "--no-nanny", *own, *flags)
            self._start(name, command, {**self._environment, **variables})
        for name in names:
            self._await(name, lambda log: "Registered to" in log)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _nginx_program() -> str:
    """The system's, or else Debian's, unpacked without root. conda-forge's has no WebDAV."""
    home = Path(user_cache("nginx"))
    if found := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin:{home}"):
        return found
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        Path(scratch, "partial").mkdir()
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}", f"-oDir::Cache={scratch}"]
        for command in ([*apt, "update"], [*apt, "download", "nginx"]):
            subprocess.run(command, cwd=scratch, check=True)
        subprocess.run(["dpkg-deb", "-x", *Path(scratch).glob("nginx_*.deb"), scratch], check=True)
        return str(Path(scratch, "usr/sbin/nginx").replace(home / "nginx"))


def _dask(*words: str) -> list[str]:
    return [sys.executable, "-m", "dask", *words, *_LOOPBACK]
