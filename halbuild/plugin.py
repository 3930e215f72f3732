"""All that a backend or a front end imports. `Backend` explains the stages."""

from halbuild.backends.base import Backend, Listing
from halbuild.backends.declared import exported
from halbuild.backends.edited import Edited
from halbuild.backends.shards import shards
from halbuild.backends.spirv_configuration import configure_spirv
from halbuild.errors import CompileError, Diagnostic, Location, SpecError, UnsupportedError, suggest
from halbuild.frontends import Frontend
from halbuild.frontends.spirv import reflected
from halbuild.model.action import Workspace
from halbuild.model.bucket import Bucket, Candidate, Destination, Part
from halbuild.model.job import Job
from halbuild.model.library import Condition, Configuration, DebugLevel, Linking, Optimize
from halbuild.model.module import EntryPoint, Interface, Module
from halbuild.model.needs import Needs
from halbuild.model.source import Dialect, Source
from halbuild.model.stage import Stage
from halbuild.model.tool import Tool
from halbuild.toolchain import llvm, spirv_tools
from halbuild.toolchain.tools import LLVMLITE, SHADERC, CondaTool, PythonTool

__all__ = [
    "LLVMLITE", "SHADERC", "Backend", "Bucket", "Candidate", "CompileError", "CondaTool",
    "Condition", "Configuration", "DebugLevel", "Destination", "Diagnostic", "Dialect", "Edited",
    "EntryPoint", "Frontend", "Interface", "Job", "Linking", "Listing", "Location", "Module",
    "Needs", "Optimize", "Part", "PythonTool", "Source", "SpecError", "Stage", "Tool",
    "UnsupportedError", "Workspace", "configure_spirv", "exported", "llvm", "reflected", "shards",
    "spirv_tools", "suggest",
]  # fmt: skip
