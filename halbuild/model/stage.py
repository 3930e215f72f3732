"""The stages of a build, and the ids of their tasks."""

from typing import Literal, NamedTuple, get_args

Stage = Literal["materialize", "configure", "translate", "link", "serialize", "package"]
STAGES: tuple[Stage, ...] = get_args(Stage)
VARIANT_STAGES = STAGES[:3]
"""These run once for each variant. The later ones run for a bucket, or for a module."""
TEST_STAGES = ("test", "agree")
"""The tasks that `halbuild test` counts as tests."""
TESTING_STAGES = ("device", "bundle", "compare", *TEST_STAGES)
"""All the tasks that a build has only when it runs tests."""


class TaskId(NamedTuple):
    """The parts of an id such as `translate:blas/saxpy/avx2`. No name can contain a slash."""

    stage: str
    module: str
    name: str = ""
    """An executable or a bucket if there is a target, and otherwise a function or a backend."""
    target: str = ""
    dumped: str = ""
    """For a task such as `dump:blas/saxpy/avx2/translate`, the stage that it dumps."""

    @classmethod
    def parse(cls, text: str) -> "TaskId":
        stage, _, subject = text.partition(":")
        parts = subject.split("/")
        dumped = parts.pop() if stage == "dump" else ""
        return cls(stage, *parts)._replace(dumped=dumped)

    def __str__(self) -> str:
        return f"{self.stage}:{self.subject}/{self.dumped}".removesuffix("/")

    @property
    def subject(self) -> str:
        """`<module>/<name>/<target>`, or as much of that as the task has."""
        return f"{self.module}/{self.name}/{self.target}".rstrip("/")

    @property
    def dump(self) -> "TaskId":
        """The task that writes this task's intermediates."""
        return self._replace(stage="dump", dumped=self.stage)
