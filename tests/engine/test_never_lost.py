"""After kills, crashes and damage, finished work is kept and the next build is right."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from project import COMMAND, kernel

from halbuild.host import locks

pytestmark = pytest.mark.new_workers

FRAIL = """
import os, time
from halbuild.backends.vulkan_spirv import VulkanSpirv

class Frail(VulkanSpirv):
    '''A kernel's workgroup size says what the compiler does with it.'''

    def translate(self, job, module, optimize, debug_level):
        size = module.interface.entry_points[0].workgroup_size[0]
        if size == 13:
            print("last words", flush=True)
            os.abort()
        if size == 99:
            open("hanging", "w").close()
            time.sleep(1000)
        return super().translate(job, module, optimize, debug_level)
"""


def library(project, count=6):
    project.write("gain.glsl", "const float GAIN = 2.0;\n")
    project.write("k.comp", kernel("y[i] *= GAIN * N;", before='#include "gain.glsl"'))
    project.spec(f"""
        executables:
          "k{{n}}": {{source: k.comp, defines: {{N: "{{n}}"}}, matrix: {{n: 1..{count}}}}}
        """)


def workers_in(folder):
    """Live processes, other than this one, whose working folder this is."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.readlink(process / "cwd") == str(folder) and int(process.name) != os.getpid():
                found.append(int(process.name))
        except OSError:
            pass
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def frail(project, monkeypatch):
    project.write("site/frail.py", FRAIL)
    project.write("site/frail-1.dist-info/METADATA", "Name: frail\nVersion: 1\n")
    project.write("site/frail-1.dist-info/entry_points.txt", "[halbuild.backends]\nf = frail:Frail")
    monkeypatch.setenv("PYTHONPATH", str(project / "site"), prepend=os.pathsep)
    project.write("k.comp", kernel(size="local_size_x = N"))

    def with_sizes(*sizes):
        keys = f'source: k.comp, defines: {{N: "{{n}}"}}, matrix: {{n: {list(sizes)}}}'
        project.spec(f'executables: {{"k{{n}}": {{{keys}}}}}', "{t: {backend: f}}")
        return [*COMMAND, "build", "--json", "-k", "-j", "1"]

    return with_sizes


def test_a_crashing_compiler_fails_only_its_own_task(project, frail):
    outcome = project.shell(*frail(1, 13, 2))
    assert outcome.failed == ["translate:m/k13/t"]
    assert outcome.stage("translate") == ["k1/t", "k2/t"]
    assert "the compiler crashed (Aborted)\nlast words" in outcome.err
    assert "hint: `optimize: none` skips the optimiser" in outcome.err


def test_a_crash_among_the_variants_of_one_message_fails_only_its_own_task(project, frail):
    outcome = project.shell(*frail(*range(10, 50)))
    assert outcome.failed == ["translate:m/k13/t"]
    assert sum(task.startswith("translate:") for task in outcome.ran + outcome.cached) == 39


def test_a_hanging_compiler_is_stopped(project, frail):
    outcome = project.shell(*frail(99, 2), "--timeout", "4")
    assert outcome.failed == ["translate:m/k99/t"] and "stopped after 4 s" in outcome.err
    assert outcome.stage("translate") == ["k2/t"]
    assert not workers_in(project.root)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_even_a_busy_worker_and_keeps_what_was_finished(project, frail, number):
    build = start(frail(1, 99), stdout=subprocess.DEVNULL)
    wait_until((project / "hanging").exists)
    build.send_signal(number)
    assert "Traceback" not in build.communicate(timeout=60)[1]
    assert build.returncode == (-9 if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not workers_in(project.root))
    outcome = project.shell(*frail(1, 99), "--compile-to", "serialize", "--only", "k1")
    assert outcome.ok and outcome.stage("materialize") == outcome.stage("configure") == []


def start(command, **options):
    # A shell's background job inherits an ignored SIGINT.
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed, **options)


def test_random_kills(project, pytestconfig):
    rng, landed = random.Random(5), 0
    library(project, 12)
    project.build()
    while landed < (200 if pytestconfig.getoption("--thorough") else 4):
        good = (project / "build/m.halpkg").read_bytes()
        project.write("gain.glsl", f"const float GAIN = {rng.random()};\n")
        if rng.random() < 0.5:
            library_size = f"1..{rng.randint(8, 14)}"
            text = (project / "halbuild.yaml").read_text()
            project.edit(
                "halbuild.yaml", text[text.index("1..") : text.index("}}\n")], library_size
            )
        flags = rng.choice([[], ["--no-cache"]])
        build = start([*COMMAND, "build", "-j", "2", *flags], stdout=subprocess.PIPE)
        # The time of a step varies with the machine, so count steps, and then wait a little.
        finished = [build.stdout.readline() for _ in range(rng.choice([0, rng.randint(1, 45)]))]
        time.sleep(rng.uniform(0, 0.01 if finished else 0.4))
        build.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
        build.communicate(timeout=60)
        landed += build.returncode != 0
        wait_until(lambda: not workers_in(project.root))

        left = (project / "build/m.halpkg").read_bytes()
        again = project.build(*flags, "--verify")
        assert left in (good, (project / "build/m.halpkg").read_bytes())
        if not flags:
            assert {line.split()[-1] for line in finished if line[:1] == "["}.isdisjoint(
                set(again.ran) - {"package:m"}
            )


@pytest.mark.parametrize("room", [0, 900, 5_000, 40_000])
def test_a_full_disk(project, room):
    """No file can grow past `room`, which fails a write as a full disk does."""
    library(project, 40)
    project.build()
    good = (project / "build/m.halpkg").read_bytes()
    project.edit("gain.glsl", "2.0", "3.0")
    full = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
    outcome = project.shell(sys.executable, "-B", *COMMAND[1:], "build", preexec_fn=full)
    assert outcome.status == 1 and "error: " in outcome.err and "Traceback" not in outcome.err
    assert (project / "build/m.halpkg").read_bytes() == good
    project.build("--verify")


def scramble(path, rng):
    data = bytearray(path.read_bytes())
    for _ in range(1 + len(data) // 300 if data else 0):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    path.write_bytes(data)


HARMS = {
    "deleted": lambda path, rng: path.unlink(),
    "cut short": lambda path, rng: os.truncate(path, path.stat().st_size // 2),
    "scrambled": scramble,
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("where", ["build/.halbuild", "../cache", "../cache/blobs"])
def test_damaged_state_or_cache(project, where, harm):
    rng = random.Random(where + harm)
    library(project, 3)
    project.write("other.comp", kernel())
    project.edit("halbuild.yaml", "executables:\n", "executables:\n  other: other.comp\n")
    project.build()
    for path in sorted((project / where).rglob("*")):
        if path.is_file():
            HARMS[harm](path, rng)
    project.edit("other.comp", "2.0", "3.0")
    os.unlink("build/binaries/m_k1_vk.spv")
    project.build("--verify")
    assert zipfile.ZipFile("build/m.halpkg").testzip() is None
    assert project.build().did_nothing


def test_without_its_cache_a_build_takes_back_what_it_can_from_its_own_outputs(project):
    library(project, 8)
    project.write("other.comp", kernel())
    project.edit("halbuild.yaml", "executables:\n", "executables:\n  other: other.comp\n")
    project.build()
    shutil.rmtree("../cache")
    project.edit("other.comp", "2.0", "3.0")
    assert len(project.build("--verify").stage("translate")) <= 2


def test_the_processes_of_a_killed_doit_keep_no_lock_and_no_worker(project, frail):
    project.shell(*frail(1))
    frail(99)
    project.write("dodo.py", "import halbuild\ntask_kernels = halbuild.doit_tasks()")
    command = [sys.executable, "-m", "doit", "-n", "3"]
    doit = subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        wait_until((project / "hanging").exists)
        doit.kill()
        doit.wait()
        with open("build/.halbuild/lock", "rb") as lock:
            wait_until(lambda: locks.lock(lock, wait=False))
        # A worker leads a session of its own.
        wait_until(lambda: not any(map(leads_a_session, workers_in(project.root))))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(doit.pid, signal.SIGKILL)


def leads_a_session(process):
    with suppress(ProcessLookupError):
        return os.getsid(process) == process
    return False


FORK_AS_A_WORKER_STARTS = """
import os, sys, threading, time
import halbuild

starting = threading.Event()

def pause(event, _):  # The worker's pipes are open by now.
    if event == "subprocess.Popen" and not starting.is_set():
        starting.set()
        time.sleep(0.5)

def fork():
    starting.wait()
    if not os.fork():
        os.read(ended, 1)
        os._exit(0)

ended, end = os.pipe()
sys.addaudithook(pause)
threading.Thread(target=fork).start()
try:
    halbuild.build(jobs=1, timeout=20)
finally:
    os.write(end, b"x")
"""


def test_a_program_that_forks_as_a_worker_starts_still_learns_of_its_crash(project, frail):
    frail(13)
    outcome = project.shell(sys.executable, "-c", FORK_AS_A_WORKER_STARTS)
    assert "the compiler crashed (Aborted)" in outcome.err
