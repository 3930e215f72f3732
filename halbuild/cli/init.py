"""Write a small project: a spec, two kernels, their tests and a program.

No file is replaced. To start from an existing build instead, see `halbuild import`.
"""

import argparse
import os
import re
import shlex
import unicodedata
from pathlib import Path

from halbuild.cli.schema import schema_text
from halbuild.errors import Location, UsageError

EXAMPLE = "halbuild init my-kernels"

_STARTER = Path(__file__).parents[1] / "starter"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", metavar="DIR", help="default: this one")
    parser.add_argument("--module", metavar="NAME", help="default: after the folder")


def run(arguments: argparse.Namespace) -> int:
    folder = Path(arguments.folder)
    module = arguments.module or _identifier(os.path.basename(os.path.abspath(folder)))
    if not (module.isidentifier() and module.isascii()):
        raise UsageError(f"'{module}' will start C names, so it must be like `my_kernels`")
    files = {
        folder / path.relative_to(_STARTER).with_suffix(""): path.read_text("utf-8")
        for path in sorted(_STARTER.rglob("*.in"))
    }
    files[folder / "halbuild.schema.json"] = schema_text()
    if not os.path.lexists(folder / ".gitignore"):
        files[folder / ".gitignore"] = "/build/\n"
    for path in files:
        if os.path.lexists(path):
            hint = "nothing was written; name a new folder, as in `halbuild init kernels`"
            raise UsageError("the file exists", Location(str(path)), hint=hint)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("@MODULE@", module), "utf-8")
        print(f"wrote {path}")
    enter = "" if folder == Path(".") else f"cd {shlex.quote(str(folder))} && "
    print(f"\nnext: {enter}halbuild build && python run.py")
    return 0


def _identifier(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    words = "_".join(re.findall(r"[a-z0-9]+", plain.lower()))
    return words if words.isidentifier() else f"kernels_{words}".rstrip("_")
