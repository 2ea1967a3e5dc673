"""Starts one real stack before Django reads its settings, and stops it when pytest ends."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from rensei.browser.install import install
from tests.support.stack import Stack, clean_environment

SHARED_STACK = pytest.StashKey[Stack]()
LONGEST_FIRST = (
    "tests/access/test_routes.py",
    "tests/test_fuzzing.py",
    "tests/access/",
    "tests/scenarios/test_fleet.py",
    "tests/scenarios/test_outages.py",
    "tests/scenarios/test_soak.py",
    "tests/cli/test_demo.py",
    "tests/stack/",
    "tests/projects/test_services.py",
    "tests/cli/",
    "tests/scenarios/",
    "tests/workflows/",
    "tests/runner/",
)
OF_SWARMS = (
    "tests/swarm/",
    "tests/collab/",
    "tests/codeintel/",
    "tests/tools/",
    "tests/memory/",
    "tests/doors/",
    "tests/coordinators/",
    "tests/agents/test_outside_agents.py",
)
OF_SECURITY = (
    "tests/access/",
    "tests/audit/",
    "tests/policy/",
    "tests/verification/",
    "tests/witnesses/",
    "tests/orgs/test_keys.py",
    "tests/stack/test_rotation.py",
    "tests/workflows/test_receipts.py",
    "tests/test_fuzzing.py",
)
OF_STACKS = (
    "tests/deploy/",
    "tests/pools/test_contract.py",
    "tests/pools/test_daemons.py",
    "tests/pools/test_docker.py",
    "tests/pools/test_kubernetes.py",
    "tests/pools/test_placement.py::test_work_stays_local",
    "tests/stack/test_up",
    "tests/stack/test_backup.py",
    "tests/scenarios/test_fleet.py",
    "tests/scenarios/test_outages.py",
    "tests/scenarios/test_soak.py",
    "tests/cli/test_demo.py::test_installed_outside",
    "tests/projects/test_services.py::test_a_user_who_is_not_root",
    "tests/workflows/test_plugins.py",
)
OF_THE_CONSOLE = (
    "tests/accounts/",
    "tests/console/",
    "tests/terminal/",
    "tests/orgs/test_admin.py",
    "tests/orgs/test_invitations.py",
)


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "harnesses: needs the programs that `make harnesses` installs"
    )
    config.addinivalue_line("markers", "integrations: runs against stand-ins for hosted services")
    config.addinivalue_line("markers", "swarms: agents that dispatch and write to each other")
    config.addinivalue_line("markers", "console: pages, terminals and recordings")
    config.addinivalue_line("markers", "stacks: installs, starts, kills or upgrades its own stack")
    config.addinivalue_line("markers", "security: access, the chain, policy, keys and fuzzing")


def pytest_collection_modifyitems(items):
    """A long file that started last would leave the other workers with nothing to do."""
    items.sort(key=_place_in_line)


def pytest_itemcollected(item):
    if item.nodeid.startswith(OF_SWARMS):
        item.add_marker("swarms")
    if item.nodeid.startswith(OF_THE_CONSOLE):
        item.add_marker("console")
    if item.nodeid.startswith(OF_STACKS):
        item.add_marker("stacks")
    if item.nodeid.startswith(OF_SECURITY):
        item.add_marker("security")


def _place_in_line(item):
    places = (place for place, path in enumerate(LONGEST_FIRST) if item.nodeid.startswith(path))
    return next(places, len(LONGEST_FIRST))


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    install(say=print)  # A test's stack has a fresh home, and so none of npm's settings.
    if early_config.known_args_namespace.numprocesses and "PYTEST_XDIST_WORKER" not in os.environ:
        return  # This process only hands out tests. Each worker has a stack of its own.
    folder = Path(tempfile.mkdtemp(prefix="rensei-tests-"))
    early_config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    stack = early_config.stash[SHARED_STACK] = Stack(folder)
    early_config.add_cleanup(stack.close)
    stack.up()
    environment = clean_environment() | {"RENSEI_HOME": str(stack.home)}
    os.environ.clear()
    os.environ.update(environment)
