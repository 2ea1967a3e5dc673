"""The embedded PostgreSQL with no stack around it, for whoever holds the home."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from rensei.home import Home, write_private
from rensei.stack import database, processes
from rensei.stack.servers import Servers


@contextmanager
def postgres_alone(home: Home) -> Iterator[str]:
    """Yields the owner's URL. If we are killed, `rensei down` or `up` finds it by the state."""
    last, keys = home.state(), home.read_secrets()
    servers, server = Servers(home, keys), None
    url = servers.database_url(database.OWNER, keys["owner_password"], database.NAME)
    try:
        server = servers.postgres()
        server.start()
        running = {"processes": last.get("processes", {}) | {"postgres": server.identity}}
        settings = last.get("settings", {}) | {"DATABASE_URL": url}
        settings["RENSEI_SOCKETS"] = str(servers.sockets)
        write_private(home.state_file, json.dumps(last | running | {"settings": settings}))
        server.wait_until_ready()
        database.create_embedded(servers.superuser_url, owner_password=keys["owner_password"])
        yield url
    finally:
        processes.stop([processes.find(server.identity)] if server else [])
        shutil.rmtree(servers.sockets, ignore_errors=True)
        write_private(home.state_file, json.dumps(last))
