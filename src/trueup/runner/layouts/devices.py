"""The device for problems that leave the choice to whoever runs them."""

import os

from trueup.errors import InputError

ASSIGNED = "TRUEUP_DEVICE"  # set for the workers of a device that was asked for


def torch_device() -> str:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if (assigned := os.environ.get(ASSIGNED, "cpu")) != "cpu":
        raise InputError(f"GPU {assigned} was asked for, but torch {torch.__version__} cannot use it")
    return "cpu"
