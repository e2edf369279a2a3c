"""A model as bytes: tensors, a JSON description and a checksum, with nothing to unpickle."""

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import safetensors
import safetensors.torch
import torch

_DESCRIPTION = "__description__"
_DIGEST = sha256().digest_size


class CorruptModelError(ValueError):
    """The bytes are not a model."""


def pack(tensors: Mapping[str, torch.Tensor], description: Mapping[str, Any]) -> bytes:
    text = torch.frombuffer(bytearray(json.dumps(description).encode()), dtype=torch.uint8)
    plain = {name: tensor.detach().contiguous() for name, tensor in tensors.items()}
    body = safetensors.torch.save({**plain, _DESCRIPTION: text})
    return body + sha256(body).digest()


def unpack(blob: bytes) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    body, digest = blob[:-_DIGEST], blob[-_DIGEST:]
    if sha256(body).digest() != digest:
        raise CorruptModelError("the stored model cannot be read: its checksum is wrong")
    try:
        tensors = safetensors.torch.load(body)
        return tensors, json.loads(tensors.pop(_DESCRIPTION).numpy().tobytes())
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise CorruptModelError(f"the stored model cannot be read: {error}") from error
