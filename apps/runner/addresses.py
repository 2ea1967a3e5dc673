"""Which addresses the runner may connect to. A ruling is on a name, which can lead anywhere."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address

_CONNECT_TIMEOUT_SECONDS = 20
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# They pass for global, and clouds serve their machines' metadata on them.
_ONLY_SEEM_PUBLIC = [ip_network("168.63.129.16/32"), ip_network("192.0.0.0/24")]


class Refused(OSError):
    """A connection that is of no use until a person acts. The message names the remedy."""


def address_of(place: str) -> str:
    """`host:port`, from a URL or from a bare host. Raises `ValueError` for anything else."""
    host, _, port = place.rpartition(":")
    if ":" in host and "[" not in host and "/" not in place:  # IPv6, as this function writes it.
        place = f"[{host}]:{port}"
    with suppress(ValueError):
        url = urlsplit(place if "://" in place else f"https://{place}")
        if re.fullmatch(r"[a-z0-9_.:-]{1,253}", url.hostname or ""):
            return f"{url.hostname}:{url.port or (80 if url.scheme == 'http' else 443)}"
    raise ValueError("give a host, a host:port or a URL")


def is_network(place: str) -> bool:
    return bool(re.fullmatch(r"[^/]+/\d+", place))


def _unmapped(address: Address) -> Address:
    return getattr(address, "ipv4_mapped", None) or address


def is_public(address: Address) -> bool:
    """An IPv6 address that carries an IPv4 one is as public as that one."""
    if isinstance(address, IPv4Address):
        special = address.is_multicast or any(address in each for each in _ONLY_SEEM_PUBLIC)
        return address.is_global and not special
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if carried := address.ipv4_mapped or address.sixtofour:
        return is_public(carried)
    return address in _GLOBAL_UNICAST and address.is_global


class Guard:
    def __init__(self, listed: Iterable[str] = ()) -> None:
        self._listed = set(listed)
        self._networks = [ip_network(each) for each in self._listed if is_network(each)]

    def connect(self, host: str, port: int) -> socket.socket:
        """The name is looked up once, so the address that was checked is the one connected to."""
        *others, last = self.addresses_for(host, port)
        for address in others:
            with suppress(OSError):
                return _connect(address, port)
        return _connect(last, port)

    def addresses_for(self, host: str, port: int) -> list[Address]:
        try:
            answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except UnicodeError:
            raise OSError("That is not a host's name.") from None
        found = [_unmapped(ip_address(answer[4][0])) for answer in answers]
        if allowed := [address for address in found if self._allows(address, host, port)]:
            return allowed
        raise Refused(
            f"{host}:{port} leads to a private address. "
            "An operator can list it in the environment's private_addresses."
        )

    def _allows(self, address: Address, host: str, port: int) -> bool:
        if is_public(address) or f"{address}:{port}" in self._listed:
            return True
        if any(address in network for network in self._networks):
            return True
        # No registry lives on a link-local address, and a cloud's credentials do.
        return f"{host}:{port}" in self._listed and not address.is_link_local


def _connect(address: Address, port: int) -> socket.socket:
    connection = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    try:
        connection.settimeout(_CONNECT_TIMEOUT_SECONDS)
        connection.connect((str(address), port))
    except OSError:
        connection.close()
        raise
    connection.settimeout(None)
    return connection
