"""A backend, written against the first release, that uses every member of its jobs."""

from dataclasses import dataclass
from pathlib import Path

from halbuild.backends.base import Backend
from halbuild.backends.spirv_configuration import configure_spirv
from halbuild.errors import Diagnostic
from halbuild.model.module import Interface, Module


@dataclass(frozen=True)
class ProbeOptions:
    pass


class Probe(Backend[ProbeOptions]):
    device = "local"
    Options = ProbeOptions
    formats = ("spirv",)

    def default_targets(self):
        return {"probe": ProbeOptions()}

    def configure(self, job, module, configuration, options, debug_level):
        _, entry_points = configure_spirv(module, configuration)
        job.warn(Diagnostic(f"probed {job.target}", severity="warning"))
        return Module(module.code, Interface("probe", entry_points))

    def translate(self, job, module, optimize, debug_level):
        suffix = job.read("suffix.txt")
        assert suffix == Path(job.root, "suffix.txt").read_bytes()
        assert job.read("absent.txt") is None
        job.dump("txt", lambda: f"dumping: {job.dumping}")
        return Module(job.memoize("prefix", lambda: b"code ") + suffix, module.interface)

    def serialize(self, job, bucket, to):
        (part,) = bucket.parts
        job.emit(path := to.binary(part.name, "bin"), job.store(job.load(part.code) + b"!"))
        return dict.fromkeys(part.exports, path)
