"""Weights in .safetensors files, here or on the Hugging Face hub."""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.numpy import load_file

from edgeship.errors import EdgeshipError

HUB_FILE = "model.safetensors"


def read_weights(path: Path) -> dict[str, np.ndarray]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise EdgeshipError(f"{path} is missing, or is not a .safetensors file.") from error


def download(name: str) -> Path:
    if isinstance(cached := try_to_load_from_cache(name, HUB_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(name, HUB_FILE))
    except Exception as error:  # The hub's and its HTTP client's errors share no type.
        raise EdgeshipError(
            f"Could not download the ImageNet weights {name} ({type(error).__name__}). On a machine that is online, "
            f"fetch https://huggingface.co/{name}/resolve/main/{HUB_FILE}, "
            "and set train.weights to that file, or give it as --weights."
        ) from error
