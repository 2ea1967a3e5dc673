import pytest

from tests.projects.places import Place


@pytest.fixture
def place(team, repo):
    return Place(team, repo)
