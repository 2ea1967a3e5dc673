from contextlib import ExitStack, closing

import pytest

from tests.pools.engine import Engine
from tests.pools.hosts import Host
from tests.pools.node import NAMESPACE, SHIPPED, Node
from tests.support.containers import IMAGE
from tests.support.kubernetes import Cluster, manifests


@pytest.fixture
def new_host(team, tmp_path):
    with ExitStack() as cleanups:

        def make(name, *options, of=team, **more):
            return cleanups.enter_context(closing(Host(of, tmp_path / name, *options, **more)))

        yield make


@pytest.fixture
def engine(team, tmp_path):
    """A Docker engine, and the team's pool on it, as `pool`."""
    with closing(Engine(tmp_path / "engine")) as engine:
        options = {"engine": engine.address, "image": IMAGE}
        engine.pool = team.post(
            "pools", name="docker", provider="docker", capacity=9, options=options
        )
        assert team.post(f"pools/{engine.pool['id']}/check")["obstacle"] == ""
        yield engine
        _forget_the_pools_of(team)
        engine.assert_no_violations()


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        cluster.apply(*manifests(SHIPPED))
        yield cluster


@pytest.fixture
def node(team, cluster, tmp_path):
    """The cluster's one node, and the team's pool there, which has only the shipped role."""
    with closing(Node(cluster, tmp_path / "node")) as node:
        node.pool = team.post(
            "pools",
            name="cloud",
            provider="kubernetes",
            capacity=9,
            options={"server": cluster.url, "ca_certificate": cluster.certificate, "image": IMAGE},
            credential=cluster.token_of(NAMESPACE, "rensei-pool"),
        )
        yield node
        _forget_the_pools_of(team)


def _forget_the_pools_of(team):
    """The stack outlives the test, and must not go on calling a port that another may take."""
    org = [team.me["org"]]
    team.stack.sql("UPDATE pools_pool SET obstacle = '', capacity = 0 WHERE org_id = %s", org)
    team.stack.sql("UPDATE pools_workarea SET removed_at = now() WHERE org_id = %s", org)
