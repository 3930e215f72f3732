"""The keys under `constants:` and `functions:`. docs/programs.md explains them."""

from dataclasses import dataclass, field

from halbuild.model.layout import Dtype
from halbuild.spec.decode import Keyed
from halbuild.spec.nodes import Text

Texts = tuple[Text, ...]


@dataclass(frozen=True)
class ConstantKeys(Keyed):
    file: Text
    key: Text | None = None
    dtype: Dtype | None = None


@dataclass(frozen=True)
class InputKeys(Keyed):
    dtype: Dtype
    shape: Texts = ()
    default: Text | None = None


@dataclass(frozen=True)
class WrittenKeys(Keyed):
    """An output or a transient."""

    dtype: Dtype
    shape: Texts = ()
    zeroed: bool | None = None


@dataclass(frozen=True)
class DispatchKeys(Keyed):
    export: Text
    bindings: tuple[Text | Texts, ...] = ()
    push: dict[Text, Text | tuple[Text | Texts, ...]] = field(default_factory=dict)
    workload: Texts | None = None
    workgroups: Texts | None = None


@dataclass(frozen=True, kw_only=True)
class FunctionKeys(Keyed):
    doc: str = ""
    inputs: dict[Text, Dtype | InputKeys] = field(default_factory=dict)
    outputs: dict[Text, WrittenKeys]
    transients: dict[Text, WrittenKeys] = field(default_factory=dict)
    dispatches: tuple[DispatchKeys, ...]
