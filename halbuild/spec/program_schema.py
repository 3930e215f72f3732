"""The keys under `constants:` and `functions:`. docs/programs.md explains them."""

from dataclasses import dataclass, field

from halbuild.model.layout import Dtype
from halbuild.spec.decode import Keyed
from halbuild.spec.nodes import Text, Texts


@dataclass(frozen=True, eq=False)
class ConstantKeys(Keyed):
    """The long form of a constant."""

    file: Text
    key: Text | None = None
    dtype: Dtype | None = None


@dataclass(frozen=True, eq=False)
class InputKeys(Keyed):
    """A tensor, or without a shape a scalar."""

    dtype: Dtype
    shape: Texts = ()
    default: Text | None = None


@dataclass(frozen=True, eq=False)
class WrittenKeys(Keyed):
    """An output or a transient."""

    dtype: Dtype
    shape: Texts = ()
    zeroed: bool | None = None


@dataclass(frozen=True, eq=False)
class DispatchKeys(Keyed):
    """One run of an export."""

    export: Text
    bindings: tuple[Text | Texts, ...] = ()
    push: dict[Text, Text | tuple[Text | Texts, ...]] = field(default_factory=dict)
    workload: Texts | None = None
    workgroups: Texts | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionKeys(Keyed):
    """Dispatches, and the tensors that they bind."""

    doc: str = ""
    inputs: dict[Text, Dtype | InputKeys] = field(default_factory=dict)
    outputs: dict[Text, WrittenKeys]
    transients: dict[Text, WrittenKeys] = field(default_factory=dict)
    dispatches: tuple[DispatchKeys, ...]
