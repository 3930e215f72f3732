"""The names that are looked for among a device's, in Python and in C alike."""

from halbuild.model.library import Condition
from halbuild.package.manifest import Variant

SIZE_CONTROL = "subgroupSizeControl"


def required_names(variant: Variant) -> list[str]:
    """All but its capabilities and matrices.

    A device with only one subgroup size does without size control, so the choice of a size
    decides that need.
    """
    features = (name for name in variant.device_features if name != SIZE_CONTROL)
    return [*features, *variant.device_properties, *variant.device_extensions]


def subgroups_may_vary(architecture: str, condition: Condition) -> bool:
    """Whether code relies on a subgroup size, and the driver may pick another than its default.

    Vulkan 1.3 brings SPIR-V 1.6, whose subgroups are of any size unless one is required.
    """
    is_free = architecture.startswith("vulkan") and architecture >= "vulkan1.3"
    return is_free and bool(condition.subgroup_size)
