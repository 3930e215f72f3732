"""Show the native tools, or install them ahead of a build.

A build installs each from conda-forge when it first needs it. HALBUILD_CONDA_CHANNEL names a
mirror. HALBUILD_TOOLCHAIN names folders that have the tools already, and nothing is downloaded.
"""

import argparse

from halbuild.errors import ToolchainError, UsageError, suggest
from halbuild.toolchain.tools import CONDA_TOOLS, CondaTool, own_toolchain

EXAMPLE = "halbuild toolchain --install shaderc"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tools", nargs="*", metavar="TOOL", help="default: all")
    parser.add_argument("--install", action="store_true", help="install those that are missing")


def run(arguments: argparse.Namespace) -> int:
    tools = {tool.name: tool for tool in CONDA_TOOLS}
    for name in arguments.tools:
        if name not in tools:
            raise UsageError(f"there is no tool '{name}'", hint=suggest(name, tools))
    for name in arguments.tools or tools:
        if arguments.install:
            tools[name].files()
        print(f"{name:<8} {_status(tools[name])}", flush=True)
    return 0


def _status(tool: CondaTool) -> str:
    if not own_toolchain():
        place = tool.prefix if tool.installed() else "not installed (use --install, or build)"
        return f"{' '.join(tool.pins)}\n{'':<8} {place}"
    try:
        return f"\n{'':<8} ".join(map(str, tool.files()))
    except ToolchainError:
        return f"not in HALBUILD_TOOLCHAIN ({own_toolchain()})"
