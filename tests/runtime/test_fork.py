"""After `fork`, a device works or refuses, whatever the parent was doing."""

import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import gc, os, signal, sys, threading, time
import numpy as np
from halbuild import runtime
from halbuild.errors import DeviceError

path, name = sys.argv[1:]

def fork(child):
    if not (pid := os.fork()):
        signal.alarm(60)  # A child that hangs fails the test.
        child()
        sys.exit()  # Unlike os._exit, this runs finalisers and exit handlers.
    return pid

def join(*pids):
    assert [os.waitpid(pid, 0)[1] for pid in pids] == [0] * len(pids)

def is_right(module):
    return np.array_equal(module.table_sum(), np.arange(200) + 1)
"""


@pytest.fixture
def run(programs, vulkan_environment):
    def run(script, device="local"):
        code = PRELUDE + textwrap.dedent(script)
        command = [sys.executable, "-u", "-W", "ignore", "-c", code, programs, device]
        environment = os.environ | vulkan_environment | {"HALBUILD_THREADS": "2"}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run


def test_children_read_their_parents_package_at_the_same_time(run):
    script = """
        from halbuild.package.archive import Package
        package = Package(path)
        members = {member: package.read(member) for member in package.manifest.binaries()}

        def read():
            for _ in range(300):
                assert all(package.read(member) == data for member, data in members.items())

        children = [fork(read) for _ in range(3)]
        read()
        join(*children)
        print("whole")
    """
    assert run(script) == ["whole"]


def test_a_child_launches_on_a_thread_of_its_own(run):
    script = """
        module, x = runtime.load(path, name), np.ones(4, np.float32)

        def launch():
            state = module.accumulate.launch(x, state=np.zeros(4, np.float32))
            module.device.wait()
            print(state.sum())

        launch()
        join(fork(launch))
    """
    assert run(script) == ["4.0", "4.0"]


def test_the_cpu_works_in_a_child_that_was_forked_during_another_threads_call(run):
    script = """
        module, inside, forked = runtime.load(path, name), threading.Event(), threading.Event()
        pool_run = module.device._pool.run

        def paused(*arguments):
            module.device._pool.run = pool_run
            with module._package._archive._lock:
                inside.set()
                forked.wait()
            pool_run(*arguments)

        module.device._pool.run = paused
        x = np.ones(4, np.float32)
        thread = threading.Thread(target=lambda: print(module.accumulate(x).sum()))
        thread.start()
        inside.wait()
        join(fork(lambda: print(is_right(module))))
        forked.set()
        thread.join()
    """
    assert run(script) == ["True", "4.0"]


def test_a_fork_waits_while_another_thread_opens_a_device(run):
    script = """
        inside = threading.Event()

        class SlowImport:
            def find_spec(self, name, *_):
                if name == "halbuild.host.thread_pool":
                    inside.set()
                    time.sleep(0.2)

        sys.meta_path.insert(0, SlowImport())
        threading.Thread(target=runtime.open_device, args=[name]).start()
        inside.wait()
        join(fork(lambda: print(is_right(runtime.load(path, name)))))
    """
    assert run(script) == ["True"]


@pytest.fixture(
    params=[
        ("lavapipe", "vulkan:llvmpipe"),
        pytest.param(("vulkan_gpu", "vulkan"), marks=pytest.mark.gpu),
        pytest.param(("cuda", "cuda"), marks=pytest.mark.gpu),
    ],
    ids=lambda pair: pair[0],
)
def gpu_name(request):
    request.getfixturevalue(request.param[0])
    return request.param[1]


def test_a_gpu_refuses_every_use_in_a_child_and_goes_on_in_the_parent(run, gpu_name):
    script = """
        module = runtime.load(path, name)
        device, buffer = module.device, module.device.upload([1, 2])
        assert is_right(module)

        def child():
            global buffer
            for use in (
                module.table_sum,
                lambda: module.dispatch("census", 1, [buffer]),
                lambda: buffer.write([3, 4]),
                buffer.numpy,
                lambda: buffer.address,
                lambda: device.empty(1),
                lambda: runtime.load(path, name),
                lambda: runtime.open_device(device.kind + ":0"),
            ):
                try:
                    use()
                except DeviceError as error:
                    print("forked" in error.message and "'spawn'" in str(error))
            module.close()
            del buffer
            gc.collect()
            print(is_right(runtime.load(path, "local")))

        join(fork(child))
        print(is_right(module), buffer.numpy())
    """
    assert run(script, gpu_name) == [*["True"] * 9, "True [1 2]"]


def test_a_child_does_not_run_the_exit_handlers_of_its_parents_vulkan_driver(run):
    script = """
        import atexit, ctypes
        libc = ctypes.CDLL(None)
        libc.strdup.restype = libc.fdopen.restype = ctypes.c_void_p

        def child():
            libc.fputs(b"buffered\\n", ctypes.c_void_p(libc.fdopen(1, b"w")))
            sys.exit(7)

        libc["__cxa_atexit"](libc.puts, ctypes.c_void_p(libc.strdup(b"native")), None)
        atexit.register(print, "Python's")
        runtime.open_device(name)
        print(os.waitstatus_to_exitcode(os.waitpid(fork(child), 0)[1]))
    """
    expected = ["Python's", "buffered", "7", "Python's", "native"]
    assert run(script, "vulkan:llvmpipe") == expected


def test_a_child_that_names_no_device_passes_over_its_parents_gpus(run):
    script = """
        print(runtime.load(path).device.kind != "local", runtime.open_device(name).kind)
        join(fork(lambda: print(runtime.load(path).device.kind)))
    """
    assert run(script, "vulkan") == ["True vulkan", "local"]


def test_a_gpu_works_in_a_child_that_starts_its_driver(run, gpu_name):
    script = """
        assert is_right(runtime.load(path, "local"))
        join(fork(lambda: print(is_right(runtime.load(path, name)))))
    """
    assert run(script, gpu_name) == ["True"]
