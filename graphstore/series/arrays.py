"""Postgres arrays to and from numpy, in the binary wire format, with no Python object a value."""

import struct
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_OIDS = {"i4": 23, "f4": 700, "f8": 701}
_HEADER = struct.Struct(">iiiii")  # dimensions, has nulls, element type, length, lower bound


@cache
def _element(kind: str) -> np.dtype[Any]:
    return np.dtype([("size", ">i4"), ("value", f">{kind}")])


def literal(integers: Iterable[int]) -> str:
    """As text, which for a long list is many times quicker than the driver's own adapter."""
    return "{" + ",".join(map(str, integers)) + "}"


def encode(values: NDArray[Any], kind: str) -> bytes:
    elements = np.empty(len(values), _element(kind))
    elements["size"], elements["value"] = np.dtype(kind).itemsize, values
    return _HEADER.pack(1, 0, _OIDS[kind], len(values), 1) + elements.tobytes()


def decode(sent: bytes, kind: str) -> NDArray[Any]:
    """The result of `array_send` on a one-dimensional array with no nulls."""
    return np.frombuffer(sent, _element(kind), offset=_HEADER.size)["value"].astype(kind)


def decode_many(sent: Sequence[bytes], kind: str) -> NDArray[Any]:
    """[array, element] from such results, all of one length."""
    length = (len(sent[0]) - _HEADER.size) // _element(kind).itemsize if sent else 0
    layout = np.dtype([("header", f"V{_HEADER.size}"), ("elements", _element(kind), (length,))])
    return np.frombuffer(b"".join(sent), layout)["elements"]["value"].astype(kind)
