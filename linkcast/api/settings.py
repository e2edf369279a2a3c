"""The `[api]` and `[alertmanager]` tables."""

from ipaddress import ip_address
from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl, Secret, SecretStr

from netmodel.settings import MINUTE, Period, Section

_SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _strong(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()  # a file usually ends with a newline
    if len(text) < _SHORTEST_TOKEN or not (text.isascii() and text.isprintable()):
        raise ValueError(f"needs {_SHORTEST_TOKEN} or more ASCII characters: openssl rand -hex 24")
    return SecretStr(text)


class ApiSettings(Section):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8780, ge=0, le=65_535)  # 0 takes any free port
    token: Annotated[SecretStr, AfterValidator(_strong)] | None = None
    hosts: tuple[str, ...] = ()  # the names under which a reverse proxy serves it


class AlertmanagerSettings(Section):
    # Every instance of a cluster. They can hold a password, so they are never shown.
    urls: tuple[Secret[HttpUrl], ...] = ()
    resend: Period = MINUTE
    labels: dict[Annotated[str, Field(pattern=r"^[a-zA-Z_]\w*$")], str] = Field(default={})
    console_url: HttpUrl | None = None  # where people reach the console, for each alert's link
