"""The host's time for each dispatch of the same chain, called from C."""

import subprocess
from pathlib import Path

from benchmarks.programs.overhead import DISPATCHES, LENGTH
from tests.c_programs import cuda_include, vulkan_flags


def compiled(build: Path, *, with_cuda: bool) -> Path:
    """The program, which takes a device's name and prints its rows."""
    folder, program = build / "c", build / "from_c"
    flags = ["-O2", f"-DDISPATCHES={DISPATCHES}", f"-DLENGTH={LENGTH}", "-I", folder]
    inputs = [Path(__file__).with_suffix(".c"), *folder.glob("*.c"), *folder.glob("*.a")]
    inputs += *vulkan_flags(), f"-Wl,-rpath,{vulkan_flags()[-1].parent}", "-lm", "-pthread"
    if with_cuda:
        inputs += "-DWITH_CUDA", "-isystem", cuda_include(), "-l:libcuda.so.1"
    subprocess.run(["cc", *flags, *inputs, "-o", program], check=True)
    return program
