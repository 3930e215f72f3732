"""The types of tensors in GGUF files, as ggml.h numbers them and ggml-common.h lays them out."""

from dataclasses import dataclass
from typing import Literal

Encoding = Literal[
    "q1_0", "q2_0", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q8_1",
    "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "q8_k",
    "iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s", "iq4_nl", "iq4_xs",
    "tq1_0", "tq2_0", "mxfp4", "nvfp4",
]  # fmt: skip
"""The types that store a block of elements together."""


@dataclass(frozen=True)
class GgufType:
    id: int
    block: int
    """The number of elements in a block."""
    block_bytes: int


GGUF_TYPES = {
    "f32": GgufType(0, 1, 4),
    "f16": GgufType(1, 1, 2),
    "q4_0": GgufType(2, 32, 18),
    "q4_1": GgufType(3, 32, 20),
    "q5_0": GgufType(6, 32, 22),
    "q5_1": GgufType(7, 32, 24),
    "q8_0": GgufType(8, 32, 34),
    "q8_1": GgufType(9, 32, 36),
    "q2_k": GgufType(10, 256, 84),
    "q3_k": GgufType(11, 256, 110),
    "q4_k": GgufType(12, 256, 144),
    "q5_k": GgufType(13, 256, 176),
    "q6_k": GgufType(14, 256, 210),
    "q8_k": GgufType(15, 256, 292),
    "iq2_xxs": GgufType(16, 256, 66),
    "iq2_xs": GgufType(17, 256, 74),
    "iq3_xxs": GgufType(18, 256, 98),
    "iq1_s": GgufType(19, 256, 50),
    "iq4_nl": GgufType(20, 32, 18),
    "iq3_s": GgufType(21, 256, 110),
    "iq2_s": GgufType(22, 256, 82),
    "iq4_xs": GgufType(23, 256, 136),
    "i8": GgufType(24, 1, 1),
    "i16": GgufType(25, 1, 2),
    "i32": GgufType(26, 1, 4),
    "i64": GgufType(27, 1, 8),
    "f64": GgufType(28, 1, 8),
    "iq1_m": GgufType(29, 256, 56),
    "bf16": GgufType(30, 1, 2),
    "tq1_0": GgufType(34, 256, 54),
    "tq2_0": GgufType(35, 256, 66),
    "mxfp4": GgufType(39, 32, 17),
    "nvfp4": GgufType(40, 64, 36),
    "q1_0": GgufType(41, 128, 18),
    "q2_0": GgufType(42, 64, 18),
}
