"""The stages of a build, in order."""

from typing import Literal, get_args

Stage = Literal["materialize", "configure", "translate", "link", "serialize", "package"]
STAGES: tuple[Stage, ...] = get_args(Stage)
