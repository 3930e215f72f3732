"""A `local` device whose kernels run under qemu-user, to test libraries for other CPUs."""

import math
import struct
import subprocess
from dataclasses import dataclass

import numpy as np

from halbuild.host.cpu import Cpu
from halbuild.model.program import aligned
from halbuild.runtime.commands import HostArray, Kernel, Recording, resolve
from halbuild.runtime.local import LocalDevice
from halbuild.runtime.local.recording import STEP
from halbuild.toolchain import lld, llvm
from halbuild.toolchain.tools import CondaTool

QEMU = CondaTool(
    "qemu",
    pins=("qemu-execve-aarch64==10.2.2", "sysroot_linux-aarch64==2.34"),
    parts=(("bin/qemu-execve-aarch64",), ("aarch64-conda-linux-gnu/sysroot/lib64/libc.so.6",)),
)

# The guest maps the file `image` at a fixed address, so the host can write pointers into it.
BASE = 1 << 36
SYMBOL, STEP_AT, POOL, DATA = 64, 512, 1024, 2048
GUEST = f"""
@image = constant [6 x i8] c"image\\00"
@library = constant [13 x i8] c"./library.so\\00"
@serve = constant [20 x i8] c"halbuild_pool_serve\\00"
@run = constant [18 x i8] c"halbuild_pool_run\\00"

define void @_start() {{
  %file = call i32 @open(ptr @image, i32 2)
  %bytes = call i64 @lseek(i32 %file, i64 0, i32 2)
  %image = call ptr @mmap(i64 {BASE}, i64 %bytes, i32 3, i32 17, i32 %file, i64 0)
  %symbol = getelementptr i8, ptr %image, i64 {SYMBOL}
  %step = getelementptr i8, ptr %image, i64 {STEP_AT}
  %pool = getelementptr i8, ptr %image, i64 {POOL}

  %library = call ptr @dlopen(ptr @library, i32 2)
  %serve = call ptr @dlsym(ptr %library, ptr @serve)
  %run = call ptr @dlsym(ptr %library, ptr @run)
  %kernel = call ptr @dlsym(ptr %library, ptr %symbol)
  %kernel.at = getelementptr ptr, ptr %step, i64 5
  store ptr %kernel, ptr %kernel.at

  store [5 x ptr] [ptr @sem_wait, ptr @sem_trywait, ptr @sem_post, ptr @sched_yield, ptr @usleep],
    ptr %pool
  %semaphore = getelementptr ptr, ptr %pool, i64 5
  call i32 @sem_init(ptr %semaphore, i32 0, i32 0)
  %thread = alloca ptr
  call i32 @pthread_create(ptr %thread, ptr null, ptr %serve, ptr %pool)
  %tickets = load i64, ptr %image
  call void %run(ptr %pool, ptr %step, i64 %tickets, i64 1)
  call void @_exit(i32 0)
  unreachable
}}
"""
LIBC = (
    "open lseek mmap dlopen dlsym sem_init pthread_create _exit "
    "sem_wait sem_trywait sem_post sched_yield usleep"
)


@dataclass(frozen=True, eq=False)
class GuestKernel(Kernel):
    library: bytes


class Aarch64(LocalDevice):
    """An Armv8.0 CPU with two cores."""

    def __init__(self, folder):
        super().__init__(cpu=Cpu("aarch64", "qemu", frozenset()))
        qemu, libc = QEMU.files()
        machine = llvm.Machine("aarch64-unknown-linux-gnu", "generic")
        module = llvm.parse(GUEST + "".join(f"declare void @{name}()\n" for name in LIBC.split()))
        llvm.retarget(module, machine)
        inputs = {"guest.o": llvm.object_code(module, machine, "none"), "libc": libc.read_bytes()}
        loader = libc.with_name("ld-linux-aarch64.so.1")
        flags = ["-pie", "--allow-shlib-undefined", f"--dynamic-linker={loader}"]
        (folder / "guest").write_bytes(lld.link(inputs, flags))
        (folder / "guest").chmod(0o755)
        self.folder = folder
        self.command = [qemu, "-cpu", "cortex-a53", "-E", f"LD_LIBRARY_PATH={libc.parent}", "guest"]

    def load(self, binary):
        return binary

    def kernel(self, loaded, export):
        return GuestKernel(export, loaded)

    def record(self, waves):
        ((launch,),) = waves
        return GuestRun(self, launch)


@dataclass
class GuestRun(Recording):
    device: Aarch64
    launch: object

    def run(self, arguments, constants=()):
        kernel, grid, bindings, push = self.launch
        image = bytearray(DATA)

        def place(data):
            image.extend(bytes(aligned(len(image), 16) - len(image)) + bytes(data))
            return BASE + len(image) - len(data)

        arrays = [a.data if isinstance(a, HostArray) else _view(a) for a in arguments]
        addresses = [place(array) for array in arrays]
        pointers = place(np.array([addresses[i] for i in bindings], np.uint64).tobytes())
        sizes = place(np.array([arrays[i].size for i in bindings], np.uint64).tobytes())
        tickets = math.prod(grid)
        step = STEP.pack(
            pointers, sizes, place(resolve(push, constants)), *grid, 0, 1, 0, tickets, 0
        )
        struct.pack_into(
            f"Q{SYMBOL - 8}x256s", image, 0, tickets, kernel.export.entry_point.encode()
        )
        image[STEP_AT : STEP_AT + len(step)] = step

        folder = self.device.folder
        (folder / "image").write_bytes(image)
        (folder / "library.so").write_bytes(kernel.library)
        subprocess.run(self.device.command, cwd=folder, check=True, timeout=120)
        after = np.fromfile(folder / "image", np.uint8)
        for array, address in zip(arrays, addresses, strict=True):
            if array.flags.writeable:
                array[:] = after[address - BASE :][: array.size]


def _view(region):
    return region.memory.data[region.offset :][: region.nbytes]
