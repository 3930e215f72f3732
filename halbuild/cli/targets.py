"""List the backends with their default and host targets, and the devices."""

import argparse
import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from halbuild.backends.base import Backend, find_backend
from halbuild.errors import HalbuildError
from halbuild.frontends import languages_for
from halbuild.registry import BACKENDS, DEVICES

EXAMPLE = "halbuild targets --json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    backends = {name: _describe(name) for name in BACKENDS.names()}
    if arguments.json:
        print(json.dumps({"backends": backends, "devices": DEVICES.names()}, default=str))
        return 0
    for name, facts in backends.items():
        print(name)
        for label, value in facts.items():
            print(f"  {label.replace('_', ' '):<16} {_text(value)}")
    print(f"devices: {', '.join(DEVICES.names())}")
    return 0


def _describe(name: str) -> dict[str, Any]:
    try:
        backend = find_backend(name)
    except HalbuildError as error:  # One broken plug-in must not hide the others.
        return {"error": error.message}
    return {
        "device": backend.device,
        "sources": languages_for(backend.formats),
        "keys": [field.name for field in dataclasses.fields(backend.Options)],
        "default_targets": _options(backend, backend.default_targets()),
        "host_targets": _options(backend, backend.host_targets()),
    }


def _options(backend: Backend[Any], targets: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The keys that were given, as they resolve on this machine."""
    described = {}
    for name, options in targets.items():
        resolved = backend.resolve(options)
        described[name] = {key: getattr(resolved, key) for key, v in vars(options).items() if v}
    return described


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {{{_pairs(options)}}}" for name, options in value.items())
    return ", ".join(value) if isinstance(value, list) else str(value)


def _pairs(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in options.items())
