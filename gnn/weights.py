"""A model as bytes: tensors and a JSON description, with nothing to unpickle."""

import json
from collections.abc import Mapping
from typing import Any

import safetensors
import safetensors.torch
import torch

_DESCRIPTION = "__description__"


class CorruptModelError(ValueError):
    """The bytes are not a model."""


def pack(tensors: Mapping[str, torch.Tensor], description: Mapping[str, Any]) -> bytes:
    text = torch.frombuffer(bytearray(json.dumps(description).encode()), dtype=torch.uint8)
    plain = {name: tensor.detach().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save({**plain, _DESCRIPTION: text})


def unpack(blob: bytes) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    try:
        tensors = safetensors.torch.load(blob)
        return tensors, json.loads(tensors.pop(_DESCRIPTION).numpy().tobytes())
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise CorruptModelError(f"the stored model cannot be read: {error}") from error
