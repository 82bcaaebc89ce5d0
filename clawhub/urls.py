"""Addresses: how a registry's is spelled, and which ones lead nowhere but to this machine."""

from pathlib import Path

from clawhub import fs
from clawhub.errors import UsageError

DEFAULT_REGISTRY = "https://clawhub.ai"


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def without_credentials(url: str) -> str:
    scheme, separator, rest = url.partition("://")
    authority, slash, path = rest.partition("/")
    return f"{scheme}{separator}{authority.rpartition('@')[2]}{slash}{path}"


def registry_location(text: str, base: Path) -> str:
    """The one spelling of a registry that records and tokens are kept under.

    A URL loses its credentials and its last slash. A folder becomes absolute, starting from `base`.
    """
    text = text.strip()
    if is_url(text):
        scheme, _, rest = without_credentials(text).partition("://")
        host, slash, path = rest.partition("/")
        return f"{scheme.lower()}://{host.lower()}{slash}{path}".rstrip("/")
    if text.startswith("file://"):
        from urllib.request import url2pathname

        text = url2pathname(text.removeprefix("file://"))
    elif "://" in text or "\0" in text:
        raise UsageError(f"{without_credentials(text)!r} is neither an http(s) address nor a folder")
    return str((base / fs.expand_home(text)).resolve())


def is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
