import socket
from contextlib import ExitStack
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller


class Postbox:
    """A real SMTP server's handler."""

    def __init__(self):
        self.mails, self.refusals = [], {}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self.refusals.get(address):
            return self.refusals[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.mails += [(address, mail) for address in envelope.rcpt_tos]
        return "250 OK"

    def to(self, name):
        return [mail for address, mail in self.mails if address == f"{name}@example.com"]


@pytest.fixture
def mail_server():
    with ExitStack() as cleanups:

        def start(**options):
            postbox = Postbox()
            server = Controller(postbox, "127.0.0.1", postbox.port, ready_timeout=60, **options)
            server.start()
            cleanups.callback(server.stop)
            return postbox

        yield start
