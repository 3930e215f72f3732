"""Time a package's functions, or some functions and exports, on each variant that can run here.

Data is on the device before the clock starts. Inputs that are not given are made up. An export is
timed as a function dispatches it, unless --workgroups or --workload says how to dispatch it alone.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from halbuild import runtime
from halbuild.cli.made_up import DEFAULT_DIMENSION, completed, dimensions_of
from halbuild.cli.values import SEVERAL, assign, read_array, read_inputs, read_number
from halbuild.errors import DeviceError, UsageError, suggest
from halbuild.model.layout import Binding, Layout
from halbuild.package.archive import Package
from halbuild.package.manifest import Function, Manifest
from halbuild.runtime.bindings import Resource, bind
from halbuild.runtime.choice import variants_of
from halbuild.runtime.commands import Argument, HostArray, Launch, Recording, Waves
from halbuild.runtime.device import Specialization
from halbuild.runtime.grid import size_of, workgroup_count
from halbuild.runtime.push import pack_push_constants
from halbuild.runtime.warm_up import warm_up

EXAMPLE = "halbuild bench build/imaging.halpkg sharpen --dim h=1080 w=1920 --repeat 10"

_MIN_RUNS = 5
_HOW_TO_DISPATCH = "as in `NAME --workload 1024 --input 'f32[1024]' 'f32[1024]' --push n=1024`"


@dataclass(frozen=True)
class _Work:
    waves: Waves
    arguments: Sequence[Argument]
    constants: Sequence[bytes] = ()


@dataclass(frozen=True)
class _Subject:
    name: str
    exports: Sequence[str]
    """The exports that it dispatches."""
    prepare: Callable[[runtime.Module], _Work]


@dataclass(frozen=True)
class _Timing:
    name: str
    targets: tuple[str, ...]
    device: str
    median_us: float
    min_us: float
    runs: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("package", metavar="PKG")
    help = "functions and exports, or shell patterns for them (default: every function)"
    add("names", nargs="*", metavar="NAME", help=help)
    add("--device", help="only the variants for this device")
    add("--target", help="only this target")
    add("--input", **SEVERAL, metavar="VALUE", help="a .npy file, a number, or a type: f32[64,32]")
    add("--dim", **SEVERAL, metavar="NAME=N", help=f"a dimension (default: {DEFAULT_DIMENSION})")
    add("--parameters", **SEVERAL, metavar="FILE", help="safetensors or GGUF files of weights")
    add("--repeat", type=int, default=1, metavar="N", help="run each dispatch N times in a row")
    add("--seconds", type=float, default=0.5, metavar="S", help="for each timing (default: 0.5)")
    add("--on-device", action="store_true", help="use a GPU's own clock, as `tune` does")
    add("--json", action="store_true", help="print the timings as JSON")

    alone = parser.add_argument_group("an export alone, with an --input for each descriptor")
    add = alone.add_argument
    add("--workgroups", type=int, nargs="+", metavar="N")
    add("--workload", type=int, nargs="+", metavar="N", help="in invocations")
    add("--push", **SEVERAL, metavar="NAME=VALUE", help="a vector is given as 1,2,3")
    add("--specialize", **SEVERAL, metavar="NAME=VALUE", help="an open constant, by name or id")


def run(options: argparse.Namespace) -> int:
    if options.repeat < 1:
        raise UsageError("--repeat must be at least 1")
    with Package(options.package) as package:
        manifest = package.manifest
    skipped: dict[str, str] = {}
    subjects = _subjects(manifest, options, skipped)
    timings: list[_Timing] = []
    for target, module in _modules(manifest, options, skipped):
        for subject in subjects:
            try:
                variants = [module.variant(export) for export in subject.exports]
            except DeviceError as error:
                skipped[f"{subject.name} for {target}"] = error.message
                continue
            # Targets that were merged into one variant are one measurement.
            targets = tuple(t for t in variants[0].targets if all(t in v.targets for v in variants))
            if not any((each.name, each.targets) == (subject.name, targets) for each in timings):
                work = subject.prepare(module)
                times = _measure(module.device, work, options)
                figures = statistics.median(times), min(times), len(times)
                timings.append(_Timing(subject.name, targets, str(module.device), *figures))
    reasons = [f"{what}: {why.splitlines()[-1].strip()}" for what, why in skipped.items()]
    if not timings:
        raise DeviceError("\n  ".join(["nothing can be timed here:", *reasons]))
    timings.sort(key=lambda timing: timing.name)
    if options.json:
        print(json.dumps({"timings": list(map(asdict, timings)), "skipped": skipped}))
    else:
        print(*_table(timings), *(f"skipped {reason}" for reason in reasons), sep="\n")
    return 0


def _modules(
    manifest: Manifest, options: argparse.Namespace, skipped: dict[str, str]
) -> Iterator[tuple[str, runtime.Module]]:
    kind = options.device and runtime.open_device(options.device).kind
    variants = [v for v in variants_of(manifest, options.target) if kind in (None, v.device)]
    for target in dict.fromkeys(name for variant in variants for name in variant.targets):
        if options.target not in (None, target):
            continue
        try:
            module = runtime.load(
                options.package,
                options.device,
                target=target,
                parameters=options.parameters or None,
            )
        except DeviceError as error:
            skipped[target] = error.message
            continue
        with module:
            yield target, module


def _subjects(
    manifest: Manifest, options: argparse.Namespace, skipped: dict[str, str]
) -> list[_Subject]:
    functions = {function.name: function for function in manifest.functions}
    built = {export.name for variant in variants_of(manifest) for export in variant.exports}
    exports = sorted(built.union(manifest.tuned))
    if not (options.names or functions):
        raise UsageError("the package has no functions, so name an export", hint=_HOW_TO_DISPATCH)
    names = _matching(options.names, [*functions, *exports]) if options.names else list(functions)
    if (options.workgroups or options.workload) and options.names:
        alone = [name for name in names if name in exports]
        if alone:
            return [
                _Subject(n, [n], partial(_export_alone, name=n, options=options)) for n in alone
            ]
    if options.workgroups or options.workload or options.push or options.specialize:
        raise UsageError("these flags are for dispatching an export alone", hint=_HOW_TO_DISPATCH)
    calls: list[tuple[Function, str | None]] = []
    for name in names:
        if name in functions:
            calls.append((functions[name], None))
        elif name in manifest.usage:
            calls.append((functions[manifest.usage[name].sites[0].function], name))
        else:
            skipped[name] = "no function dispatches it"
    if unused := [name for name in skipped if name in options.names or not calls]:
        raise UsageError(f"no function dispatches '{unused[0]}', so say how", hint=_HOW_TO_DISPATCH)
    return _calls(calls, options)


def _matching(patterns: Sequence[str], known: Sequence[str]) -> list[str]:
    """An export whose constants the build fixed, such as `gemm@K=4`, is matched only by a pattern
    that has the `@`."""
    names: list[str] = []
    for pattern in patterns:
        plain = known if "@" in pattern else [name for name in known if "@" not in name]
        found = [pattern] if pattern in known else [n for n in plain if fnmatchcase(n, pattern)]
        if not found:
            hint = suggest(pattern, known)
            raise UsageError(f"the package has no function or export '{pattern}'", hint=hint)
        names += found
    return list(dict.fromkeys(names))


def _calls(
    calls: Sequence[tuple[Function, str | None]], options: argparse.Namespace
) -> list[_Subject]:
    """A subject is a whole function, or only the function's first dispatch of an export."""
    functions = list({function.name: function for function, _ in calls}.values())
    known = sorted({name for function in functions for name in dimensions_of(function)})
    dimensions = {n: read_number(word) for n, word in assign("--dim", options.dim, known).items()}
    if options.input and len(functions) > 1:
        names = ", ".join(function.name for function in functions)
        raise UsageError("name the function that --input is for", hint=names)

    def subject(function: Function, only: str | None) -> _Subject:
        inputs = completed(function, read_inputs(function, options.input), dimensions)
        exports = [dispatch.export for dispatch in function.dispatches]
        prepare = partial(_call, name=function.name, inputs=inputs, only=only)
        return _Subject(only or function.name, exports, prepare)

    return [subject(function, only) for function, only in calls]


def _call(module: runtime.Module, name: str, inputs: dict[str, Any], only: str | None) -> _Work:
    function, device = module.functions[name], module.device
    call = function.abi.call(**inputs)
    arguments: list[Argument] = [
        device.upload(argument.data).region if isinstance(argument, HostArray) else argument
        for argument in function.arguments(call)
    ]
    plan = function.plan(call, arguments)
    arguments, constants = plan.slices.after(arguments, call.numbers), plan.constants(call.numbers)
    if only is None:
        return _Work(plan.waves, arguments, constants)
    names = {only, *(pick.export for pick in module.manifest.tuned.get(only, ()))}
    for index, wave in enumerate(plan.waves):
        for launch in wave:
            if isinstance(launch, Launch) and launch.kernel.export.name in names:
                # The earlier waves run once, so that this dispatch reads what it would in a call.
                device.record(plan.waves[:index]).run(arguments, constants)
                return _Work([[launch]], arguments, constants)
    raise UsageError(f"with these inputs, {name} gives '{only}' no workgroups")


def _export_alone(module: runtime.Module, name: str, options: argparse.Namespace) -> _Work:
    known = module.export(name).spec_constants
    keys = [*(each.name for each in known if each.name), *(str(each.id) for each in known)]
    # If nothing is open, the runtime's error says why.
    keys = keys or [word.partition("=")[0] for word in options.specialize]
    words = assign("--specialize", options.specialize, keys)
    lengths = _list_lengths(module.export(name).layout, len(options.input))
    values: Specialization = {key: read_number(word) for key, word in words.items()}
    size = size_of(options.workgroups, options.workload)
    kernel = module.kernel(name, values, lengths=lengths, size=size)
    device = module.device
    export = kernel.export
    inputs, buffers = iter(options.input), list[Resource | list[Resource]]()
    for binding, length in zip(export.layout.bindings, lengths, strict=True):
        own = [_resource(device, binding, word) for word in islice(inputs, length)]
        buffers += [own] if own and (binding.is_open or length > 1) else own
    buffers += map(read_array, inputs)  # `bind` says that they are too many.
    constants = {constant.name: constant for constant in export.layout.push_constants}
    push: dict[str, Any] = {}
    for key, word in assign("--push", options.push, list(constants)).items():
        numbers = np.array([read_number(each) for each in word.split(",")], object)
        fitting = numbers.size == np.prod(constants[key].shape)
        push[key] = (numbers.reshape(constants[key].shape) if fitting else numbers).tolist()
    if not all(grid := workgroup_count(device, export, options.workgroups, options.workload)):
        raise UsageError("there are no workgroups to time")
    indices, arguments = bind(device, export, buffers)
    return _Work([[Launch(kernel, grid, indices, pack_push_constants(export, push))]], arguments)


def _list_lengths(layout: Layout, inputs: int) -> list[int]:
    """Arrays with no size share the inputs that the other bindings leave."""
    counts = [binding.count for binding in layout.bindings]
    share = max(1, (inputs - sum(counts)) // (counts.count(0) or 1))
    return [count or share for count in counts]


def _resource(device: runtime.Device, binding: Binding, word: str) -> Resource:
    if binding.type == "sampler":
        return device.sampler(*word.split(",")[:2])
    # An array stands for an image, and `bind` uploads it.
    return read_array(word) if binding.has_texels else device.upload(read_array(word))


def _measure(device: runtime.Device, work: _Work, options: argparse.Namespace) -> list[float]:
    """Microseconds for each repetition. Repeating inside one submission hides its fixed cost."""
    recording = device.record([wave for wave in work.waves for _ in range(options.repeat)])
    timed = recording.time if options.on_device else partial(Recording.time, recording)
    recording.run(work.arguments, work.constants)  # The first run compiles, and faults pages in.
    times: list[float] = []
    left = options.seconds
    while left > 0 or len(times) < _MIN_RUNS:
        warm_up(device)
        start = time.perf_counter()
        times.append(timed(work.arguments, work.constants) * 1e6 / options.repeat)
        left -= time.perf_counter() - start
    return times


def _table(timings: Sequence[_Timing]) -> Iterator[str]:
    rows = [("", "variant", "median", "fastest", "device")]
    for each in timings:
        median, fastest = f"{each.median_us:,.1f} µs", f"{each.min_us:,.1f} µs"
        rows.append((each.name, ", ".join(each.targets), median, fastest, each.device))
    a, b, c, d, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, variant, median, fastest, device in rows:
        yield f"{name:<{a}}  {variant:<{b}}  {median:>{c}}  {fastest:>{d}}  {device}"
