from dataclasses import dataclass

import pytest
from project import Project

from halbuild.errors import UsageError
from halbuild.spec.library import read_library


@dataclass
class Reader:
    project: Project

    def library(self, path="halbuild.yaml", backends=("vulkan-spirv",)):
        return read_library(path, backends)

    def variants(self, text):
        """By `executable`, or by `executable/target` if the spec has several targets."""
        self.project.write("halbuild.yaml", text)
        library = self.library()
        several = len(library.targets) > 1
        return {v.executable + f"/{v.target.name}" * several: v for v in library.variants}

    def defines(self, text):
        return {name: dict(v.source.defines) for name, v in self.variants(text).items()}

    def error(self, text):
        with pytest.raises(UsageError) as caught:
            self.variants(text)
        (diagnostic,) = caught.value.diagnostics
        return diagnostic


@pytest.fixture
def read(project):
    for name in ("a.comp", "b.comp", "c.ll", "d.hlsl", "e.o", "inc/x.h", "more/x.h"):
        project.write(name, "")
    return Reader(project)
