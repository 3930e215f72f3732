import pytest
from tuned_marks import MARK, SPEC


@pytest.fixture
def marks(project):
    project.write("mark.comp", MARK)
    project.spec(SPEC)
    return project
