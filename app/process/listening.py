"""Opening a port, which only those with a key may use unless it is on loopback."""

import ipaddress
import socket

from app.process.shared import BACKLOG
from app.settings import Settings, flag
from ranker.errors import AhaError


def listen(settings: Settings, port_setting: str = "port") -> socket.socket:
    port = getattr(settings, port_setting)
    try:
        found = socket.getaddrinfo(settings.host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found)  # IPv4, where a name has both
        if not (
            ipaddress.ip_address(address[0]).is_loopback or settings.api_keys or settings.allow_anonymous
        ):
            raise AhaError(
                f"Listening on {settings.host} would let anyone in. "
                "Set AHA_API_KEYS, or AHA_ALLOW_ANONYMOUS=true on a network that you trust."
            )
        return socket.create_server(
            address, family=family, backlog=BACKLOG, dualstack_ipv6=address[0] == "::"
        )
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise AhaError(
            f"Cannot listen on {settings.host}:{port}: {cause}. "
            f"Choose another --host or {flag(port_setting)}."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
