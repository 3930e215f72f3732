"""Takes away the calls that only Linux has. `pytest --no-linux-calls` loads it in every process."""

import os

from halbuild.host import machine, memory

for name in ("sched_getaffinity", "posix_fallocate", "memfd_create"):
    vars(os).pop(name, None)
memory._memfd_create = lambda: -1
machine._BOOT_ID = os.devnull + "/missing"
# A worker's own settings give way to these, so it has the C library's allocator as it comes.
os.environ |= {"GLIBC_TUNABLES": "", "LD_PRELOAD": ""}
