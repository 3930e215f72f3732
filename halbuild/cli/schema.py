"""Print a JSON Schema of specs, for completion and checks in an editor.

It has the keys of every installed backend. With the YAML language server, start a spec with:

  # yaml-language-server: $schema=halbuild.schema.json
"""

import argparse
import json
import sys

from halbuild.backends.base import find_backend
from halbuild.errors import HalbuildError
from halbuild.registry import BACKENDS, DEVICES
from halbuild.spec.json_schema import json_schema

EXAMPLE = "halbuild schema > halbuild.schema.json"


def run(arguments: argparse.Namespace) -> int:
    sys.stdout.write(schema_text())
    return 0


def schema_text() -> str:
    options = {}
    for name in BACKENDS.names():
        try:
            options[name] = find_backend(name).Options
        except HalbuildError as error:  # One broken plug-in must not hide the others.
            print(f"halbuild: warning: {error.message}", file=sys.stderr)
    return json.dumps(json_schema(options, DEVICES.names()), indent=2) + "\n"
