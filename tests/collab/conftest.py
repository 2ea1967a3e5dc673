from contextlib import closing

import pytest

from tests.support.pod import Puppet
from tests.support.repos import Repo
from tests.support.team import Team

SHOP = """\
import os


def price(item):
    return item.price


def tax(amount):
    return amount // 5


class Cart:
    def add(self, item):
        self.items.append(item)

    def total(self):
        return sum(map(price, self.items))
"""


@pytest.fixture(scope="module")
def pod(stack, tmp_path_factory):
    """A lead and two agents in its tree, for all the tests of a file."""
    team = Team.in_a_new_org(stack)
    repo = Repo(tmp_path_factory.mktemp("pod"), files={"shop.py": SHOP, "notes.txt": "Notes.\n"})
    with closing(Puppet.leading(team, repo)) as lead:
        yield lead, lead.spawn("ada"), lead.spawn("bo")


@pytest.fixture
def lead(pod):
    """Each test starts with no claim held, and with no mail to cut a wait short."""
    yield pod[0]
    for each in pod:
        each.request_work_mode(mode="collaborative")
        each.complete_intent()
        each.wait_for_creation(target="resource:nothing", wait_seconds=0)


@pytest.fixture
def ada(pod, lead):
    return pod[1]


@pytest.fixture
def bo(pod, lead):
    return pod[2]


@pytest.fixture
def shop(lead, request):
    """The path of a module that is this test's own."""
    path = f"{request.node.name[:40]}.py"
    lead.write_file(path=path, content=SHOP)
    lead.complete_intent()
    return path
