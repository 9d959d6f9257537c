"""Says what kind of address an IP address is. `ipaddress.is_global` passes too many that are not public."""

from enum import StrEnum
from ipaddress import IPv4Address, IPv6Address, ip_network

Address = IPv4Address | IPv6Address


class Kind(StrEnum):
    PUBLIC = "public"
    LOOPBACK = "loopback"
    PRIVATE = "private"
    CGNAT = "carrier-grade NAT"
    LINK_LOCAL = "link-local"
    METADATA = "cloud metadata"
    MULTICAST = "multicast"
    RESERVED = "reserved"

    @property
    def can_be_allowed(self) -> bool:
        return self in (Kind.LOOPBACK, Kind.PRIVATE, Kind.CGNAT)


# The first match wins.
_RANGES = [
    (ip_network(network), kind)
    for kind, networks in (
        (
            Kind.METADATA,
            "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192 "
            "fd00:ec2::/32 fd20:ce::254 fd00:c1::a9fe:a9fe fd00:a9fe:a9fe::1 fd00:42::42",
        ),
        (Kind.LOOPBACK, "127.0.0.0/8 ::1"),
        (Kind.LINK_LOCAL, "169.254.0.0/16 fe80::/10"),
        (Kind.PRIVATE, "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 198.18.0.0/15 fc00::/7 fec0::/10"),
        (Kind.CGNAT, "100.64.0.0/10"),
        (Kind.MULTICAST, "224.0.0.0/4 ff00::/8"),
        (
            Kind.RESERVED,
            "0.0.0.0/8 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 "
            "2001::/23 2001:db8::/32 2002::/16 3ffe::/16 3fff::/20",
        ),
        (Kind.PUBLIC, "0.0.0.0/0 2000::/3"),
    )
    for network in networks.split()
]
_TRANSLATED = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_ISATAP = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")


def classify(address: Address) -> Kind:
    """IPv4-mapped and NAT64 addresses count as the IPv4 address that they reach; tunnels are reserved."""
    if isinstance(address, IPv6Address):
        if any(address in network for network in _TRANSLATED):
            return classify(IPv4Address(address.packed[12:]))
        if address.packed[8:12] in _ISATAP:
            return Kind.RESERVED
    return next((kind for network, kind in _RANGES if address in network), Kind.RESERVED)
