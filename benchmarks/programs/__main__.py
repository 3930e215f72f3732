"""Measures functions and constants: python -m benchmarks.programs [DEVICE...]"""

import argparse
import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.programs import from_c, memory, overhead
from halbuild import runtime
from tests.devices import LAVAPIPE, VULKAN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("devices", nargs="*", default=["local", "lavapipe"], help="default: local lavapipe")
    add("--constants", type=int, default=1024, metavar="MIB", help="0 leaves them out")
    add("--chain", metavar="DIR", help="the chain's build folder, which is made if it is not there")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        build = Path(options.chain or scratch).absolute()
        if not (package := build / "chain.halpkg").exists():
            build.mkdir(parents=True, exist_ok=True)
            overhead.build(build)
        program = from_c.compiled(build, with_cuda="cuda" in options.devices)
        if "lavapipe" in options.devices:
            (loader, _), (driver,) = VULKAN.files(), LAVAPIPE.files()
            os.environ["VK_ADD_DRIVER_FILES"] = str(driver)
            ctypes.CDLL(str(loader))
        for name in options.devices:
            module = runtime.load(package, name.replace("lavapipe", "vulkan:llvmpipe"))
            print(f"{module.device}, µs for each of {overhead.DISPATCHES} dispatches: host, in all")
            for way, host, wall in overhead.measure(module):
                print(f"  {way:<36}{host:6.2f}{wall:8.2f}", flush=True)
            subprocess.run([program, name], check=True)
        if options.constants:
            print(f"{options.constants:,} MiB of constants on local: peak private memory, time")
            for step, megabytes, seconds in memory.measure(Path(scratch), options.constants):
                print(f"  {step:<36}{megabytes:6.0f} MB{seconds:6.1f} s")


if __name__ == "__main__":
    main()
