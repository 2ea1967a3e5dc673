import pytest

from apps.integrations.contract import services
from apps.integrations.models import Source
from tests.integrations.direct import connection_to


@pytest.fixture
def world(request, stand_in):
    return stand_in("linear", **getattr(request, "param", {}))


@pytest.fixture
def connection(team, world):
    with team.inside():
        yield connection_to(world)


@pytest.fixture
def service():
    return services["linear"]


@pytest.fixture
def tracker(service, connection):
    return service.tracker(connection)


@pytest.fixture
def source(world, connection):
    return Source.objects.create(connection=connection, key=world.team, name="Engineering")
