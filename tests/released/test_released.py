"""What users have stored or written against a release keeps working.

`public.txt` lists names and flags. Lines may be added to it, and never removed.
"""

import argparse
import inspect
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from weight_files import safetensors

import halbuild
from halbuild import runtime
from halbuild.backends.base import Backend, find_backend
from halbuild.cli.parser import parser_for
from halbuild.errors import UsageError
from halbuild.host.cpu import host_cpu
from halbuild.registry import BACKENDS
from halbuild.runtime.local import LocalDevice
from halbuild.spec import schema
from halbuild.spec.decode import keys_of
from halbuild.spec.library import read_library

HERE = Path(__file__).parent


@pytest.fixture(params=["stored", "built again"])
def package(request, build_package):
    if request.param == "stored":
        return HERE / "v1/v1.halpkg"
    return build_package(
        {name: HERE / "v1" / name for name in ("v1.yaml", "scale.comp", "bias.npy")}
    )


def test_format_version_1(package, device):
    module = runtime.load(package, device)
    x, bias, y = np.arange(100, dtype=np.int32), np.int32([5, 6, 7, 8]), np.zeros(100, np.int32)
    module.dispatch("scale_i32_64", workgroups=(2, 1, 1), bindings=[x, bias, y], push={"n": 100})
    np.testing.assert_array_equal(y, 3 * x + bias[x % 4])
    np.testing.assert_array_equal(module.twice(np.float32(x)), 9 * x + 4 * (1 + x % 4))


def test_a_compressed_package_of_format_version_2(device):
    module = runtime.load(HERE / "v2/compressed.halpkg", device)
    for export in ("scale_a", "scale_b"):
        x, bias, y = np.arange(64, dtype=np.int32), np.int32([5, 6, 7, 8]), np.zeros(64, np.int32)
        module.dispatch(export, workgroups=(1, 1, 1), bindings=[x, bias, y], push={"n": 64})
        np.testing.assert_array_equal(y, 3 * x + bias[x % 4])


@pytest.mark.parametrize("name", ["A tuned CPU", "Another"])
def test_a_package_of_format_version_2_whose_function_has_a_tuned_name(name):
    device = LocalDevice(threads=1, cpu=replace(host_cpu(), name=name))
    module, bias = runtime.load(HERE / "v2/tuned.halpkg", device), np.zeros(4, np.int32)
    gains = [module.scaled(np.ones(count, np.int32), bias)[-1] for count in (64, 65)]
    assert gains == ([4, 5] if name == "A tuned CPU" else [3, 3])


def test_a_tuned_file():
    stored = runtime.load(HERE / "v2/tuned.halpkg", "local").manifest.tuned["scale"]
    assert read_library(str(HERE / "v2/tuned.yaml")).tunings[0].picks == stored


def test_inouts_slices_fills_and_parameters_of_format_version_2(device, tmp_path):
    package = HERE / "v2/stateful.halpkg"
    x, biases = np.arange(64, dtype=np.int32), np.int32([[5, 6, 7, 8], [1, 2, 3, 4]])
    (tmp_path / "w").write_bytes(safetensors({f"h.{n}.bias": biases[n] for n in range(2)}))
    module = runtime.load(package, device, parameters=tmp_path / "w")
    cache = np.ones((2, 3, 64), np.int32)
    module.step(x, 1, cache)
    np.testing.assert_array_equal(cache[:, 1], (3 * x + biases[:, x % 4]) * (x < 32))
    assert (cache[:, ::2] == 1).all()
    with pytest.raises(UsageError, match="pos < length"):
        module.step(x, 3, cache)


def public_names():
    (commands,) = (a for a in parser_for("")._actions if isinstance(a, argparse._SubParsersAction))
    for name, command in commands.choices.items():
        yield f"halbuild {name}"
        flags = (flag for action in command._actions for flag in action.option_strings)
        yield from (f"halbuild {name} {flag}" for flag in flags if flag not in ("-h", "--help"))
    for kind in (schema.Root, schema.Entry, schema.TargetKeys, schema.LayoutKeys, schema.TuneKeys):
        yield from (f"key {kind.__name__}.{key}" for key in keys_of(kind))
    for kind in (schema.FunctionKeys, schema.LoopKeys, schema.CallKeys, schema.ParameterKeys):
        yield from (f"key {kind.__name__}.{key}" for key in keys_of(kind))
    for name in BACKENDS.names():
        yield from (f"key {name}.{key}" for key in keys_of(find_backend(name).Options))
    functions = [halbuild.build, halbuild.doit_tasks, runtime.load, runtime.open_device]
    for kind in (runtime.Module, runtime.Device, runtime.Buffer, runtime.PreparedKernel, Backend):
        functions += (
            f for name, f in vars(kind).items() if inspect.isfunction(f) and name[0] != "_"
        )
    for function in functions:
        parameters = (
            p for p in inspect.signature(function).parameters.values() if p.name != "self"
        )
        yield function.__qualname__
        for position, parameter in enumerate(parameters):
            place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
            yield f"{function.__qualname__}({place}: {parameter.name})"


def test_no_public_name_has_gone():
    assert set((HERE / "public.txt").read_text().splitlines()) - set(public_names()) == set()
