"""Rows for tests that call an adapter themselves."""

from apps.integrations.contract import services
from apps.integrations.models import Connection


def connection_to(world):
    """It is never marked as checked, so the stack leaves it alone."""
    connection = Connection(service=world.service, name=world.service, url=world.api_url)
    connection.seal(world.credentials)
    connection.save()
    account = services[world.service].inspect(connection).account
    connection.account_id, connection.account_handle = account.id, account.handle
    connection.save(update_fields=["account_id", "account_handle"])
    return connection
