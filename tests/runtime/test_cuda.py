"""What only the CUDA driver does."""

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import DeviceError
from halbuild.runtime.cuda import runs
from halbuild.runtime.cuda.api import cu


@pytest.mark.parametrize(
    ("architecture", "capabilities"),
    [
        ("sm_80", [(8, 0), (8, 9), (9, 0), (10, 0), (10, 3), (12, 0)]),
        ("sm_90a", [(9, 0)]),
        ("sm_100f", [(10, 0), (10, 3)]),
        ("sm_103", [(10, 3), (12, 0)]),
        ("gfx90a", []),
    ],
)
def test_an_architecture_runs_only_on_compatible_gpus(architecture, capabilities):
    known = [(7, 5), (8, 0), (8, 9), (9, 0), (10, 0), (10, 3), (12, 0)]
    assert [each for each in known if runs(each, architecture)] == capabilities


def test_a_newer_architecture_is_refused(package, cuda, rewrite):
    def make_newer(manifest):
        for executable in manifest["executables"]:
            for variant in executable["variants"]:
                variant["architecture"] = "sm_990"

    with pytest.raises(DeviceError, match=r"sm needs sm_990 \(this is sm_\d+\)"):
        runtime.load(rewrite(package, make_newer), cuda)


def test_the_drivers_ptx_error_is_reported(package, cuda, rewrite):
    broken = rewrite(package, replace=lambda name, data: data.replace(b"ret;", b"retire;"))
    with pytest.raises(DeviceError, match=r"INVALID_PTX\n.*line \d+"):
        runtime.load(broken, cuda).kernel("idle")


def test_the_device_still_works_after_running_out_of_memory(cuda):
    with pytest.raises(DeviceError, match=r"cannot allocate \d+ bytes.*OUT_OF_MEMORY"):
        cuda.empty(2**44, np.uint8)
    assert cuda.upload([1, 2]).numpy().tolist() == [1, 2]


def test_no_context_is_left_current(package, cuda):
    runtime.load(package, cuda).dispatch("idle", 1)
    assert int(cu.CtxGetCurrent()) == 0
