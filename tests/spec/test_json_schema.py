"""`halbuild schema` takes what the reader takes, and finds misspelt keys."""

import copy
import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from halbuild.cli.schema import schema_text

REPOSITORY = Path(__file__).parents[2]


def specs_of_the_repository():
    for folder in ("benchmarks", "examples", "halbuild/starter", "pipelines", "tests"):
        for path in sorted((REPOSITORY / folder).rglob("*.yaml*")):
            # The example of a backend is not installed, and a tuned file is no spec.
            if path.parent.name != "backend" and not path.name.endswith(".tuned.yaml"):
                yield str(path), path.read_text().replace("@MODULE@", "m")
    for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]:
        for block in re.findall(r"```yaml\n(.*?)```", path.read_text(), re.DOTALL):
            if re.search(r"(?m)^(executables|targets|functions|constants):", block):
                yield str(path), block


def as_an_editor_reads(text):
    return json.loads(json.dumps(yaml.load(text, yaml.CSafeLoader)))


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(schema_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_every_spec_of_the_repository_and_its_manual_is_valid(validator):
    specs = list(specs_of_the_repository())
    assert len(specs) > 12
    for path, text in specs:
        assert [e.json_path for e in validator.iter_errors(as_an_editor_reads(text))] == [], path


@pytest.mark.parametrize(
    "text",
    [
        "x-anchors: [1]\ndebug_level: '2'\nlink: off\ntargets: cuda",
        "targets: {v: {backend: vulkan-spirv, spirv: 1.0, features: Int16}}",
        "targets: {v: {backend: vulkan-spirv, spirv: '1.3', condition: {subgroup_size: 8}}}",
        "defines: {A: 1.10, B: no, C: , D: null}\nexecutables: {a: }",
        "executables: {a: {optimize: '{o}', workgroup_size: ['{n}', 2], matrix: {t: {x: }}}}",
    ],
)
def test_the_schema_accepts_short_forms(validator, text):
    validator.validate(as_an_editor_reads(text))


@pytest.mark.parametrize(
    "text",
    [
        "targets: [vulkan]",
        "targets: {v: {env: vulkan1.1}}",
        "targets: {v: {backend: vulkan-spirv, env: vulkan2}}",
        "targets: {v: {backend: vulkan-spirv, cpu: host}}",
        "targets: {v: {backend: llvm-cpu, device: cpu}}",
        "executables: {a: {optimize: fast}}",
        "executables: {a: {defines: {X: [[unroll]]}}}",
        "executables: {a: {when: [{optimize: none}]}}",
        "executables: {a: {layout: {constant_count: -1}}}",
    ],
)
def test_the_schema_rejects_a_wrong_value(validator, text):
    assert not validator.is_valid(as_an_editor_reads(text))


def test_the_schema_rejects_each_misspelt_key(validator):
    spec = as_an_editor_reads("""
        defaults: {when: [{match: {}, optimize: none}]}
        targets: {_: {backend: cuda, arch: sm_80, condition: {device_name: x}}}
        executables:
          _:
            generate: {command: [x]}
            matrix: {_: {_: {matrix: {_: {_: {layout: {bindings: [{ordinal: 0}]}}}}}}}
    """)

    def paths(tree, path=()):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from [(*path, key)] * (isinstance(key, str) and key != "_")
            if isinstance(value, dict | list):
                yield from paths(value, (*path, key))

    validator.validate(spec)
    for *path, key in paths(spec):
        table = misspelt = copy.deepcopy(spec)
        for step in path:
            table = table[step]
        table[key + "x"] = table.pop(key)
        assert not validator.is_valid(misspelt), key


def test_the_schema_command_prints_a_description_for_each_key(project):
    schema = json.loads(project.run("schema").out)
    entry = schema["definitions"]["spec.schema.Entry"]["properties"]
    assert [key for key, value in entry.items() if not value.get("description")] == []
    assert schema["properties"]["debug_level"]["default"] == 1
