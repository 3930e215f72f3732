"""The names that are looked for among a device's, in Python and in C alike."""

from halbuild.package.manifest import Variant

SIZE_CONTROL = "subgroupSizeControl"


def required_names(variant: Variant) -> list[str]:
    """All but its capabilities and matrices.

    A device with only one subgroup size does without size control, so the choice of a size
    decides that need.
    """
    features = (name for name in variant.device_features if name != SIZE_CONTROL)
    return [*features, *variant.device_properties, *variant.device_extensions]


def subgroups_may_vary(variant: Variant) -> bool:
    """Whether the driver may give the variant another subgroup size than the device's default."""
    return SIZE_CONTROL in variant.device_features
