"""One spelling for the names of a device, and of an interface."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeVar

from graphstore.prefixes import pack, unpack

Key = TypeVar("Key")
Value = TypeVar("Value")

_SHORT = {
    long: short
    for short, spellings in {
        "fa": "fastethernet",
        "gi": "gigabitethernet gige gig",
        "te": "tengigabitethernet tengige ten",
        "twe": "twentyfivegige twentyfivegigabitethernet tf",
        "fo": "fortygigabitethernet fortygige",
        "hu": "hundredgige hundredgigabitethernet",
        "fh": "fourhundredgige fou",
        "eth": "ethernet et",
        "po": "port-channel portchannel",
        "be": "bundle-ether",
    }.items()
    for long in spellings.split()
}
_INTERFACE = re.compile(r"([a-z]+(?:-[a-z]+)?) ?(\d.*)")
_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([^:]*):\d+")


@lru_cache(maxsize=1 << 17)
def plain_interface(name: str) -> str:
    """`Gi1/0/4`, `GigabitEthernet1/0/4` and an exporter's `GigabitEthernet1_0_4` are one."""
    name = name.strip().lower()
    if parts := _INTERFACE.fullmatch(name):
        return _SHORT.get(parts[1], parts[1]) + parts[2].replace("_", "/")
    return name


@lru_cache(maxsize=1 << 17)
def plain_device(name: str) -> str:
    """Without case, a transport's port or a final dot, and an address in its shortest form."""
    name = name.strip().lower()
    if parts := _WITH_PORT.fullmatch(name):
        name = parts[1] or parts[2] or ""
    return unpack(pack(name)) or name.removesuffix(".")


def host_part(plain: str) -> str:
    """`alder` of `alder.example.net`. An address stays whole."""
    return plain if pack(plain) else plain.partition(".")[0]


def unambiguous(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, Value]:
    """A key that is given two different values has none."""
    found: dict[Key, Value] = {}
    shared = {key for key, value in pairs if found.setdefault(key, value) != value}
    return {key: value for key, value in found.items() if key not in shared}
