from contextlib import closing

import pytest

from tests.access.stock import Stock
from tests.access.trials import Prober
from tests.integrations.standins import stand_in_for
from tests.support.servers import Model


@pytest.fixture(scope="module")
def prober(stack, tmp_path_factory):
    """Of a stocked org. A module's refusals come first, since what is allowed changes it."""
    folder = tmp_path_factory.mktemp("stock")
    with (
        closing(Model()) as model,
        closing(stand_in_for("gitlab")(folder / "gitlab")) as service,
        stack.connect() as database,
    ):
        stock = Stock(stack, folder, model=model, service=service)
        yield Prober(stock, database)
        silence = "UPDATE integrations_connection SET paused_until = now() + '1 year'"
        stack.sql(f"{silence} WHERE org_id = %s", [stock.org])
