import os
from dataclasses import dataclass

import pytest
from project import Project, kernel

from halbuild.spec.library import read_library


@dataclass
class Importer:
    project: Project
    warnings: str = ""

    def run(self, log, *flags, file="commands.txt"):
        self.project.write(file, log)
        return self.project.run("import", file, *flags)

    def variants(self, log, *flags, file="commands.txt", spec="m.yaml"):
        """The spec that it writes, as a build would read it."""
        outcome = self.run(log, "-f", "-o", spec, *flags, file=file)
        assert outcome.status == 0, outcome.err
        self.warnings = outcome.err.rpartition("wrote ")[0]
        return read_library(spec).variants

    def sources(self, log, *flags, **files):
        """Executable -> its source's path and defines."""
        return {
            v.executable: (os.path.normpath(v.source.path), dict(v.source.defines))
            for v in self.variants(log, *flags, **files)
        }

    def error(self, log, *flags):
        outcome = self.run(log, "-o", "refused.yaml", *flags)
        assert outcome.status == 2
        assert not (self.project / "refused.yaml").exists()
        return outcome.err


@pytest.fixture
def importer(project):
    for name in ("a.comp", "b.comp", "sub/a.comp", "my kernels/flöu.comp", "plain.glsl", "h.hlsl"):
        project.write(name, kernel())
    return Importer(project)
