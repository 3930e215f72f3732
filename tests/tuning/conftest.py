import pytest
from tuned_marks import MARK, SPEC


@pytest.fixture
def marks(project):
    project.write("mark.comp", MARK)
    project.write("checks.py", "")
    project.spec(SPEC)
    return project
