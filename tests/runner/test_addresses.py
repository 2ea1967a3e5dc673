"""The guard, behind a stub resolver. A test that connects gets loopback answers and no others."""

import socket
from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.runner.addresses import Guard, Refused, is_public

PRIVATE_NETWORKS = ["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"]
PRIVATE_NETWORKS += ["172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3"]
PUBLIC = "11.22.33.44"


def addresses_in(networks):
    return st.sampled_from(networks).flatmap(lambda each: st.ip_addresses(network=each))


@pytest.fixture
def resolver(monkeypatch):
    """Each look-up takes the next list of answers."""
    rounds = []

    def look_up(host, port, **options):
        return [(0, socket.SOCK_STREAM, 0, "", (answer, port)) for answer in rounds.pop(0)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return rounds


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


@given(addresses_in(PRIVATE_NETWORKS))
def test_a_private_address_is_private_however_ipv6_wraps_it(address):
    wrapped = [f"::ffff:{address}", f"64:ff9b::{address}", f"64:ff9b:1::{address}", f"::{address}"]
    six_to_four = IPv6Address(b"\x20\x02" + address.packed + bytes(10))

    assert not any(map(is_public, [address, six_to_four, *map(ip_address, wrapped)]))


@given(addresses_in(["::/127", "fc00::/7", "fe80::/10", "fec0::/10", "ff00::/8", "2001::/32"]))
def test_no_local_ipv6_address_is_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    ("listed", "answers", "allowed"),
    [
        (
            [],
            [PUBLIC, "2a00:1::1", f"64:ff9b::{PUBLIC}"],
            [PUBLIC, "2a00:1::1", "64:ff9b::b16:212c"],
        ),
        ([], ["10.0.0.1", f"::ffff:{PUBLIC}", "::1"], [PUBLIC]),
        (["10.0.0.0/24"], ["10.0.1.1", "::ffff:10.0.0.1", "fd00::1"], ["10.0.0.1"]),
        (["10.0.0.1:443", "10.0.0.2:80"], ["10.0.0.1", "10.0.0.2"], ["10.0.0.1"]),
        (["fd00::1:443"], ["fd00::1", "fd00::2"], ["fd00::1"]),
        (["mirror.test:443"], ["169.254.1.1", "fe80::1", "10.0.0.1"], ["10.0.0.1"]),
        (["169.254.1.0/24"], ["169.254.1.1"], ["169.254.1.1"]),
    ],
)
def test_of_several_answers_only_the_public_and_the_listed_remain(
    resolver, listed, answers, allowed
):
    resolver.append(answers)

    assert list(map(str, Guard(listed).addresses_for("mirror.test", 443))) == allowed


@pytest.mark.parametrize("answer", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_name_that_leads_to_loopback_is_refused_with_the_remedy(resolver, listener, answer):
    port = listener.getsockname()[1]
    resolver.append([answer])

    with pytest.raises(Refused, match="An operator can list it"):
        Guard([f"other.test:{port}", "mirror.test:1"]).connect("mirror.test", port)

    with pytest.raises(BlockingIOError):
        listener.accept()


def test_the_connection_goes_to_the_address_that_was_checked(resolver, listener):
    port = listener.getsockname()[1]
    with socket.create_server(("127.0.0.2", port)), socket.socket() as closed:
        closed.bind(("127.0.0.3", port))
        resolver += [["127.0.0.2", "127.0.0.3", "127.0.0.1"], ["127.0.0.2"]]
        guard = Guard([f"127.0.0.1:{port}", f"127.0.0.3:{port}"])

        with guard.connect("localhost", port) as connection:
            assert connection.getpeername() == ("127.0.0.1", port)

    assert resolver == [["127.0.0.2"]]
