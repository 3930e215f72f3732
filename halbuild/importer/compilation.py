"""What a compiler's command line means, in terms that the compilers share."""

import glob
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from halbuild.errors import Location, UsageError, display_path
from halbuild.importer.headers import Headers
from halbuild.importer.logs import Command, ImportMessages
from halbuild.importer.shell import UnexpandedWord
from halbuild.importer.shifts import BindingBase, register_shifts
from halbuild.model.library import DebugLevel, Optimize
from halbuild.model.source import CompilerFlag, Language, RegisterShifts
from halbuild.spec.layers import is_macro, is_one_line

SPIRV_OF_VULKAN = {"1.0": "1.0", "1.1": "1.3", "1.2": "1.5", "1.3": "1.6", "1.4": "1.6"}
"""What a compiler writes for each version of Vulkan, unless it is told otherwise."""
_VULKAN_FOR_SPIRV = {
    "1.0": "1.0",
    "1.1": "1.1",
    "1.2": "1.1",
    "1.3": "1.1",
    "1.4": "1.1",
    "1.5": "1.2",
    "1.6": "1.3",
}
"""The oldest Vulkan that can load each version of SPIR-V."""

_STAGES = "comp vert frag geom tesc tese mesh task rgen rint rahit rchit rmiss rcall".split()  # noqa: SIM905


@dataclass(frozen=True, order=True)
class Environment:
    vulkan: str = "1.0"
    spirv: str = "1.0"

    @property
    def has_usual_spirv(self) -> bool:
        return SPIRV_OF_VULKAN[self.vulkan] == self.spirv


@dataclass(frozen=True)
class Compilation:
    """One source compiled to one file. Paths are absolute."""

    source: str
    language: Language = "glsl"
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[str, ...] = ()
    entry_point: str = "main"
    flags: tuple[CompilerFlag, ...] = ()
    optimize: Optimize | tuple[str, ...] = "none"
    environment: Environment = Environment()
    debug_level: DebugLevel = 1
    register_shifts: RegisterShifts | None = None
    generate: tuple[str, ...] = ()
    """For a compiler that halbuild does not have, its command. The program may be a bare name."""
    inputs: tuple[str, ...] = ()
    """The headers that the command reads, if it cannot list them itself."""
    output: str = field(default="", compare=False)
    where: Location | None = field(default=None, compare=False)


@dataclass(frozen=True)
class SourceInput:
    """A source, with the settings of the positional flags that came before it."""

    path: str = ""
    stage: str = ""
    language: Language | None = None
    entry_point: str = "main"


class CommandLine:
    """The state of a command line as it is read from left to right."""

    def __init__(self, command: Command, messages: ImportMessages, headers: Headers) -> None:
        self._command = command
        self._messages = messages
        self._words = command.expanded()
        self.program, self.where, self.headers = command.program, command.where, headers
        self.inputs: list[SourceInput] = []
        self.defines: dict[str, str] = {}
        self.include_dirs: list[str] = []
        self.flags: set[CompilerFlag] = set()
        self.optimize: Optimize = "none"
        self.debug_level: DebugLevel = 1
        self.vulkan = "1.0"
        self.spirv = ""
        self.opengl = False
        self.glsl_version = ""
        self.output = ""
        self.bases: list[BindingBase] = []
        self.generate: list[str] = []
        self.unsupported: list[str] = []

    def __iter__(self) -> "CommandLine":
        return self

    def __next__(self) -> str:
        word = next(self._words)
        if isinstance(word, UnexpandedWord):
            hint = "import what the shell runs, as `sh -x SCRIPT` prints it"
            raise self.error(f"only the shell knows what '{word}' stands for", hint)
        if re.search("[\0\ud800-\udfff]", word):
            raise self.error(f"{word!a} is not UTF-8 text", "save the file as UTF-8")
        return word

    def value(self, word: str, flag: str = "") -> str:
        """A flag's value, which is the rest of the word or else the next word."""
        if flag and word != flag:
            return word.removeprefix(flag)
        if (value := next(self, None)) is None:
            raise self.error(f"'{word}' has no value")
        return value

    def error(self, message: str, hint: str = "") -> UsageError:
        return UsageError(message, self._command.where, hint=hint)

    def warn(self, message: str, hint: str = "", kind: str = "") -> None:
        self._messages.add(message, self._command.where, hint, kind=kind)

    def path(self, typed: str) -> str:
        path = os.path.join(self._command.folder, re.sub("^~(?=/)", _home, typed))
        try:
            normalized = os.fsdecode(os.path.normpath(os.fsencode(path)))
        except UnicodeEncodeError:
            raise self.error(f"this locale cannot name {typed!a}", "set LC_ALL=C.UTF-8") from None
        # Past a symbolic link, `..` does not undo the step before.
        if ".." in path and os.path.realpath(normalized) != os.path.realpath(path):
            return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        return normalized

    def output_path(self) -> str:
        """Empty if the code goes to no file."""
        output = self._command.stdout if self.output == "-" else self.output
        return self.path(output) if output and not output.startswith("/dev/") else ""

    def add_input(self, typed: str, like: SourceInput) -> None:
        if typed == "-":
            raise self.error("a spec cannot take a source from standard input")
        found = [typed]
        if "*" in typed and not os.path.exists(self.path(typed)):
            found = sorted(glob.glob(typed, root_dir=self._command.folder)) or found
        self.inputs += [replace(like, path=self.path(path)) for path in found]

    def define(self, text: str) -> None:
        """Unlike a C compiler, all but dxc define a bare name as empty, not as 1."""
        name, _, value = text.partition("=")
        if not is_macro(name):
            raise self.error(f"'-D{name}' does not name a macro")
        if not is_one_line(value.strip()):
            raise self.error(f"the value of {name} must be one line, and cannot end in \\")
        self.defines[name] = value.strip()

    def target(self, name: str) -> None:
        """Set the target environment from a name such as `vulkan1.2`, `spv1.4` or `opengl`."""
        kind, version = name.rstrip("0123456789."), name.lstrip("abcdefghijklmnopqrstuvwxyz")
        if kind == "vulkan" and (version or "1.0") in SPIRV_OF_VULKAN:
            self.vulkan, self.opengl = version or "1.0", False
        elif kind in ("spv", "spirv") and version in _VULKAN_FOR_SPIRV:
            self.spirv = version
        elif name.startswith("opengl"):
            self.opengl = True
        else:
            raise self.error(f"unknown target '{name}'")

    def other_format(self, flag: str) -> None:
        self.warn(f"'{flag}' is dropped: halbuild writes SPIR-V as binary .spv files")

    def compilations(self, ignored: Collection[str]) -> list[Compilation]:
        """Shaders that are not Vulkan compute shaders are left out, whatever their flags."""
        self.bases = [base for base in self.bases if base.flag not in ignored]
        self.unsupported = [flag for flag in self.unsupported if flag not in ignored]
        if any(_language(each) != "hlsl" for each in self.inputs):
            self.unsupported += [base.flag for base in self.bases]
        if self.opengl:
            self.warn("left out: this shader is for OpenGL, not Vulkan")
            return []
        inputs = [each for each in self.inputs if self._is_compute(each)]
        if inputs and self.unsupported:
            hint = f"if the kernel does not need it, pass --ignore={self.unsupported[0]}"
            raise self.error(f"a spec has no equivalent of '{self.unsupported[0]}'", hint)
        return [self._compilation(each) for each in inputs]

    def _is_compute(self, each: SourceInput) -> bool:
        stage = each.stage or _search(each.path, r"#\s*pragma\s+shader_stage\s*\(\s*(\w+)")
        name = os.path.basename(each.path)
        if not stage and not self.unsupported:
            raise self.error(f"cannot tell the shader stage of '{name}'")
        if stage not in ("comp", "compute", ""):
            self.warn(f"left out: '{name}' is not a compute shader", kind="stage")
            return False
        return True

    def _compilation(self, each: SourceInput) -> Compilation:
        language = _language(each)
        if self.glsl_version and language == "glsl":
            self._check_version(each.path)
        folders = tuple(dict.fromkeys(map(self.path, self.include_dirs)))
        shifts = self._shifts(each.path, folders) if self.bases else None
        generate = (self._program_path(), *self.generate) if self.generate else ()
        inputs = self.headers.files(each.path, folders) if self.program == "dxc" else ()
        return Compilation(
            each.path,
            language,
            tuple(sorted(self.defines.items())),
            self._same_headers(each.path, folders) if self.program == "glslang" else folders,
            each.entry_point if language == "hlsl" else "main",
            tuple(sorted(self.flags)),
            self.optimize,
            self._environment(),
            self.debug_level,
            shifts,
            generate,
            tuple(inputs),
            (self.output_path() if len(self.inputs) == 1 else "") or each.path,
            self.where,
        )

    def _program_path(self) -> str:
        """The compiler's bare name, unless the log gives a path that exists here."""
        typed = self._command.typed_program
        return (
            self.path(typed) if "/" in typed and os.path.isfile(self.path(typed)) else self.program
        )

    def _shifts(self, source: str, folders: tuple[str, ...]) -> RegisterShifts | None:
        code = self.headers.all_code(source, folders)
        try:
            return register_shifts(self.bases, "hlsl-iomap" in self.flags, code)
        except UsageError as error:
            raise self.error(error.message, error.diagnostics[0].hint) from None

    def _same_headers(self, source: str, folders: tuple[str, ...]) -> tuple[str, ...]:
        """The include folders with which halbuild finds the headers that glslangValidator does."""
        inclusions = self.headers.inclusions(source, folders)
        added = [each for each in inclusions if not each.is_same_with(folders)]
        if not added:
            return folders
        more = tuple(dict.fromkeys([*(each.folder for each in added), *folders]))
        if wrong := next((each for each in inclusions if not each.is_same_with(more)), None):
            found = wrong.found_by_halbuild(more)
            raise self.error(
                f"for the #include at {wrong.where}, glslang finds '{display_path(wrong.path)}', "
                f"and halbuild would find {f'{display_path(found)!r}' if found else 'nothing'}",
                "spell the header's path from the file that includes it, with forward slashes",
            )
        for each in added:
            folder, path = display_path(each.folder), display_path(each.path)
            self.warn(f"'{folder}' is added to `include_dirs`, since glslang finds '{path}' there")
        return more

    def _check_version(self, path: str) -> None:
        """A flag that forces the version of GLSL does nothing if the source has that version."""
        own = "".join(_search(path, r"#\s*version\s+(\d+[ \t]*[a-z]*)").split())
        if own.removesuffix("core") != self.glsl_version.removesuffix("core"):
            hint = "put that `#version` in the source"
            raise self.error(f"a spec cannot force GLSL version {self.glsl_version}", hint)

    def _environment(self) -> Environment:
        spirv = self.spirv or SPIRV_OF_VULKAN[self.vulkan]
        vulkan = max(self.vulkan, _VULKAN_FOR_SPIRV[spirv])
        if vulkan != self.vulkan:
            self.warn(f"Vulkan {self.vulkan} cannot load SPIR-V {spirv}: using vulkan{vulkan}")
        return Environment(vulkan, spirv)


def _language(each: SourceInput) -> Language:
    return each.language or ("hlsl" if each.path.endswith(".hlsl") else "glsl")


def stage_by_suffix(path: str) -> str:
    suffix = os.path.splitext(path)[1].removeprefix(".")
    return suffix if suffix in _STAGES else ""


def _home(tilde: re.Match[str]) -> str:
    return os.path.expanduser(tilde[0])


def _search(path: str, directive: str) -> str:
    try:
        text = Path(path).read_text("utf-8-sig", "replace")
    except OSError:
        return ""
    found = re.search(rf"(?m)^[ \t]*{directive}", text)
    return found[1] if found else ""
