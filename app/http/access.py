"""Who may call: whoever has a key, or else, where there are no keys, anyone but a foreign web page."""

import hashlib
import hmac
import re

from app.http import docs
from app.http.refusals import RefusalError
from app.settings import Settings

# Nobody can point these at us from the internet, which is what DNS rebinding takes.
_LOCAL = re.compile(rb"(.+\.)?localhost|\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]")
_PRIVATE = re.compile(rb"[^.]*|.+\.(svc|default|local|internal)")


class Access:
    def __init__(self, settings: Settings) -> None:
        self._digests = [
            hashlib.sha256(key.get_secret_value().encode()).digest() for key in settings.api_keys
        ]
        self._anonymous = settings.allow_anonymous
        self._own_names = {_name(host.encode()) for host in (settings.host, *settings.allowed_hosts)}

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> None:
        if not self._digests:
            self._check_page(method, headers.get(b"host", b"localhost"), headers.get(b"origin"))
        elif not (method == "GET" and path in docs.FILES):
            self._check_key(headers.get(b"authorization", b""))

    def _check_key(self, authorization: bytes) -> None:
        scheme, _, key = authorization.partition(b" ")
        # Digests have one length and all are compared, so the time taken tells nothing of any key.
        digest = hashlib.sha256(key.strip()).digest()
        matches = [hmac.compare_digest(digest, known) for known in self._digests]
        if not any(matches) or scheme.lower() != b"bearer":
            detail = "Send a valid key as `Authorization: Bearer KEY`."
            raise RefusalError(401, detail, [(b"www-authenticate", b"Bearer")])

    def _check_page(self, method: str, host: bytes, origin: bytes | None) -> None:
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            raise RefusalError(
                403, "A page of another origin may not call this service. Call it from a server."
            )
        name = _name(host)
        if name in self._own_names or _LOCAL.fullmatch(name):
            return
        # A browser names its origin in all but GET and HEAD, so any other request without one is no page's.
        no_page = origin is None and method not in ("GET", "HEAD")
        if not (self._anonymous and (no_page or _PRIVATE.fullmatch(name))):
            raise RefusalError(403, "Unknown Host. Add the name to AHA_ALLOWED_HOSTS, or set AHA_API_KEYS.")


def _name(host: bytes) -> bytes:
    name, colon, port = host.lower().rpartition(b":")
    return (name if colon and port.isdigit() else host.lower()).removesuffix(b".")
