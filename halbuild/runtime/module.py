"""A package that is loaded on a device."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from numbers import Integral
from typing import Any, Self

from halbuild.errors import DeviceError, Location, PackageError, UsageError, suggest
from halbuild.host.fork import fork_lock
from halbuild.model.layout import MOST_DESCRIPTORS
from halbuild.model.program import Dispatch
from halbuild.package.archive import Package
from halbuild.package.manifest import Export, Variant
from halbuild.runtime.bindings import Resource, bind, list_lengths
from halbuild.runtime.choice import Chooser
from halbuild.runtime.commands import Argument, Bytes, Grid, Kernel, Launch, Recording
from halbuild.runtime.device import Device, Specialization
from halbuild.runtime.functions import LoadedFunction
from halbuild.runtime.grid import Extent, size_of, workgroup_count
from halbuild.runtime.image_bindings import ImageBinder
from halbuild.runtime.prepared import PreparedKernel
from halbuild.runtime.push import Push, push_packer
from halbuild.runtime.resources import Resources
from halbuild.runtime.subgroups import SizedExport

Bindings = Sequence[Resource | Sequence[Resource]]
_Bound = tuple[Kernel, Grid, tuple[int, ...], list[Argument], ImageBinder]

_RECORDINGS_KEPT = 64
"""A module keeps those of its last dispatches. They hold no buffers, only the driver's commands."""


class Module:
    """What `load` returns. Each binary is loaded, and each kernel prepared, on its first use."""

    def __init__(
        self,
        package: Package,
        device: Device,
        chooser: Chooser,
        parameters: Mapping[str, Bytes] | None = None,
    ) -> None:
        self.manifest = package.manifest
        self.device = device
        self._package = package
        self._chooser = chooser
        self._closed = False
        self._loaded: dict[str, object] = {}
        self._kernels: dict[tuple[str, frozenset[str], tuple[int, ...], int], Kernel] = {}
        self._plain_kernels: dict[str, Kernel] = {}
        """The unspecialised kernel of each export that has no lists and is not tuned."""
        self._packers: dict[Kernel, Callable[[Push], bytes]] = {}
        self._recording = lru_cache(_RECORDINGS_KEPT)(partial(_record, device))
        self._resources = Resources(package, device, parameters or {}, self._forget_plans)
        self.functions = {
            declared.name: LoadedFunction(declared, device, self._resources, self._kernel_for)
            for declared in self.manifest.functions
        }
        for name, function in self.functions.items():
            setattr(self, name, function.as_python())

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """Functions are set as attributes, so Python calls this only for an unknown name."""
        message = f"the module has no function '{name}'"
        hint = suggest(name, vars(self).get("functions", ()))
        raise AttributeError(f"{message}; {hint}" if hint else message)

    @property
    def exports(self) -> list[str]:
        """The names of the exports that run on this device."""
        return self._chooser.usable()

    def variant(self, name: str, *, size: int | None = None) -> Variant:
        """The variant that runs an export. Its `targets` say which of the spec's it serves."""
        return self._chooser.choose(name, size).variant

    def export(self, name: str, *, size: int | None = None) -> Export:
        """An export's layout, sizes, constants, axes and metadata, in the variant that runs it.

        A tuned name gives the winner for a dispatch of this `size`, or else for the largest.
        """
        return self._chooser.choose(name, size).export

    def dispatch(
        self,
        name: str,
        workgroups: Extent | None = None,
        bindings: Bindings = (),
        push: Push = None,
        *,
        workload: Extent | None = None,
        specialize: Specialization | None = None,
    ) -> None:
        """Run an export, and wait for it.

        Give either `workgroups`, or `workload` in invocations. `bindings` are arrays and
        other libraries' tensors, which are updated in place, device buffers, images or samplers, in
        ascending order of set and ordinal. `push` has the push constants by name, or as bytes.
        `specialize` sets, by name or id, constants that the build left open.
        """
        self._submit(self._bind(name, workgroups, workload, bindings, specialize), push, wait=True)

    def launch(
        self,
        name: str,
        workgroups: Extent | None = None,
        bindings: Bindings = (),
        push: Push = None,
        *,
        workload: Extent | None = None,
        specialize: Specialization | None = None,
    ) -> None:
        """As `dispatch`, without the wait. `device.wait()` waits, and raises a kernel's error."""
        self._submit(self._bind(name, workgroups, workload, bindings, specialize), push, wait=False)

    def prepare(
        self,
        name: str,
        workgroups: Extent | None = None,
        bindings: Bindings = (),
        push: Push = None,
        *,
        workload: Extent | None = None,
        specialize: Specialization | None = None,
    ) -> PreparedKernel:
        """Check and bind a dispatch once, for many launches. `push` may be left to each of them."""
        bound = self._bind(name, workgroups, workload, bindings, specialize, lasting=True)
        kernel, grid, indices, arguments, _ = bound
        with self.device.lock:
            # A launcher may leave its arguments in the recording, so it gets one of its own.
            recording = _record(self.device, kernel, grid, indices) if all(grid) else None
            start = recording.launcher(arguments) if recording else lambda _: None
        if push is None and not kernel.export.layout.constant_count:
            push = b""  # Then no launch has anything to pack.
        return PreparedKernel(self.device, start, self._packer(kernel), push)

    def _bind(
        self,
        name: str,
        workgroups: Extent | None,
        workload: Extent | None,
        bindings: Bindings,
        specialize: Specialization | None,
        lasting: bool = False,
    ) -> _Bound:
        if specialize is not None or not (kernel := self._plain_kernels.get(name)):
            layout = self.export(name).layout
            lengths = list_lengths(layout, bindings) if layout.has_open_arrays else ()
            size = size_of(workgroups, workload) if name in self.manifest.tuned else None
            kernel = self.kernel(name, specialize, lengths=lengths, size=size)
            if specialize is None and not (layout.has_open_arrays or name in self.manifest.tuned):
                self._plain_kernels[name] = kernel
        grid = workgroup_count(self.device, kernel.export, workgroups, workload)
        images = ImageBinder(self.device)
        indices, arguments = bind(self.device, kernel.export, bindings, images, lasting=lasting)
        return kernel, grid, indices, arguments, images

    def _submit(self, bound: _Bound, push: Push, *, wait: bool) -> None:
        kernel, grid, indices, arguments, images = bound
        block = self._packer(kernel)(push)
        if all(grid):
            self.device.in_turn(self._run, kernel, grid, indices, arguments, block, wait)
            images.download()
        elif wait:
            self.device.wait()

    def _run(
        self,
        kernel: Kernel,
        grid: Grid,
        indices: tuple[int, ...],
        arguments: list[Argument],
        block: bytes,
        wait: bool,
    ) -> None:
        recording = self._recording(kernel, grid, indices)
        (recording.run if wait else recording.start)(arguments, (block,))

    def _packer(self, kernel: Kernel) -> Callable[[Push], bytes]:
        if kernel not in self._packers:
            self._packers[kernel] = push_packer(kernel.export)
        return self._packers[kernel]

    def kernel(
        self,
        name: str,
        specialize: Specialization | None = None,
        *,
        lengths: Sequence[int] = (),
        size: int | None = None,
    ) -> Kernel:
        """Prepare an export now, so that its first dispatch does not wait for the driver.

        If an array of descriptors has no size, `lengths` says how many there are at each binding.
        """
        if not (specialize is None or isinstance(specialize, Mapping)):
            kind = type(specialize).__name__
            raise UsageError(
                f"`specialize` must be a mapping of names or ids to values, not {kind}"
            )
        # 1 equals True, which is no integer here, and the `repr` of an array drops digits.
        values = frozenset(f"{k} {type(v)} {v!s}" for k, v in (specialize or {}).items())
        key = name, values, tuple(lengths), self._chooser.range_of(name, size)
        with self.device.lock:
            if key not in self._kernels:
                if self._closed:
                    raise UsageError(f"the module '{self.manifest.module}' is closed")
                export = self._chooser.choose(name, size).sized_export
                if export.layout.has_open_arrays:
                    export = self._with_lengths(export, lengths)
                if specialize or export.awaits_whole_subgroups:
                    self._kernels[key] = self._specialized(export, specialize or {})
                else:
                    self._kernels[key] = self._plain(export)
            return self._kernels[key]

    def _kernel_for(self, dispatch: Dispatch, values: Specialization, size: int | None) -> Kernel:
        if dispatch.tuned:
            return self.kernel(dispatch.export, values, lengths=dispatch.lengths, size=size)
        executable, ordinal = next(iter(dispatch.ordinals.items()))
        return self.kernel(
            self.manifest.export_at(executable, ordinal).name, values, lengths=dispatch.lengths
        )

    def _forget_plans(self) -> None:
        for function in self.functions.values():
            function.forget_plans()

    def _with_lengths(self, export: SizedExport, lengths: Sequence[int]) -> SizedExport:
        count = len(export.layout.bindings)
        are_counts = all(isinstance(each, Integral) and int(each) > 0 for each in lengths)
        if lengths and not (len(lengths) == count and are_counts):
            message = f"`lengths` takes a positive number for each of the {count} bindings"
            raise UsageError(f"{message} of '{export.name}'")
        if max(lengths, default=0) > MOST_DESCRIPTORS:
            raise UsageError(f"a list of descriptors may have {MOST_DESCRIPTORS:,} at most")
        export = replace(export, layout=export.layout.with_lengths(lengths))
        if excess := ", ".join(self.device.limits.exceeded_by(export)):
            raise DeviceError(f"with these lists, '{export.name}' needs {excess} on {self.device}")
        return export

    def _plain(self, export: Export) -> Kernel:
        if export.binary not in self._loaded:
            self._loaded[export.binary] = self._load(export, self._package.read(export.binary))
        return self.device.kernel(self._loaded[export.binary], export)

    def _specialized(self, export: SizedExport, values: Specialization) -> Kernel:
        if export.jit:
            return self._compiled(export, self._package.read(export.jit.spirv), values)
        binary, sized = self.device.specialize(self._package.read(export.binary), export, values)
        self._check_limits(sized)
        return self.device.kernel(self._load(sized, binary), sized)

    def _compiled(self, export: SizedExport, spirv: bytes, values: Specialization) -> Kernel:
        with fork_lock:
            from halbuild.runtime.jit import compiled
            from halbuild.runtime.specialization import settled, specialized

        changed, sized = specialized(spirv, export, values)
        changed = settled(changed)
        if changed == settled(spirv) and not export.awaits_whole_subgroups:
            return self._plain(export)
        # Only the compiler knows how much shared memory the code still uses.
        self._check_limits(replace(sized, shared_bytes=0))
        made = compiled(self._package, self.variant(export.name), sized, changed)
        built = replace(sized, entry_point=made.entry_point, shared_bytes=made.shared_bytes)
        self._check_limits(built)
        return self.device.kernel(self._load(built, made.binary), built)

    def _check_limits(self, export: Export) -> None:
        if excess := ", ".join(self.device.limits.exceeded_by(export)):
            raise DeviceError(f"specialised so, '{export.name}' needs {excess} on {self.device}")

    def _load(self, export: Export, binary: bytes) -> object:
        try:
            return self.device.load(binary)
        except (DeviceError, PackageError) as error:
            message = f"{export.binary} does not load: {error.message}"
            raise type(error)(message, Location(self._package.path)) from None

    def close(self) -> None:
        """Close the package's file and drop its kernels and constants. Buffers stay."""
        self._closed = True
        self._package.close()
        self._resources.release()
        for function in self.functions.values():
            function.images.release()
        self._recording.cache_clear()
        self._packers.clear()
        self._plain_kernels.clear()
        self._kernels.clear()
        self._loaded.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<module {self.manifest.module} on {self.device}>"


def _record(device: Device, kernel: Kernel, grid: Grid, indices: tuple[int, ...]) -> Recording:
    return device.record([[Launch(kernel, grid, indices, 0)]])
