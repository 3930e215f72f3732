"""A damaged package opens, or gives a message. It never gives a traceback."""

import json
import random
import zipfile

from halbuild import cli, runtime
from halbuild.errors import HalbuildError

ODD_VALUES = [None, -1, 0, 2**70, 1.5, "", "x", [], [[]], {}, True]


def opens(path, local):
    """Reads all of it, but runs nothing: its code is trusted."""
    cli.main(["inspect", str(path)])
    try:
        with runtime.load(path, local) as module:
            for name in module.exports:
                module.export(name)
    except HalbuildError:
        return False
    return True


def test_a_package_with_damaged_bytes_raises_only_halbuild_errors(package, local, tmp_path):
    rng, whole, opened = random.Random(1), package.read_bytes(), 0
    directory = whole.index(b"PK\1\2")
    for _ in range(300):
        data = bytearray(whole)
        at = rng.choice([rng.randrange(200), rng.randrange(directory, len(data))])
        data[at : at + rng.choice([1, 1, 1, 50])] = rng.randbytes(1)
        (tmp_path / "p").write_bytes(data)
        opened += opens(tmp_path / "p", local)
    assert 0 < opened < 300


def test_a_manifest_with_odd_values_raises_only_halbuild_errors(package, local, tmp_path):
    rng, opened = random.Random(2), 0
    with zipfile.ZipFile(package) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(300):
        manifest = node = json.loads(members["manifest.json"])
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (node[key] and isinstance(node[key], dict | list)) or rng.random() < 0.1:
                if node is not manifest or rng.random() < 0.1:
                    break
            else:
                node = node[key]
        node[key] = rng.choice(ODD_VALUES)
        with zipfile.ZipFile(tmp_path / "p", "w") as archive:
            for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
                archive.writestr(name, data)
        opened += opens(tmp_path / "p", local)
    assert 0 < opened < 300
