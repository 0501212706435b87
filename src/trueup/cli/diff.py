"""`trueup diff`: judge arrays in files or folders."""

import argparse
import re
import sys
from contextlib import redirect_stdout
from typing import Any

from trueup.arrays.files import load
from trueup.arrays.judge import check_options, diff
from trueup.cli import output, standards
from trueup.errors import InputError

_SIDES = ("reference", "candidate", "precise", "third")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  trueup diff expected.npy actual.npy
  trueup diff dumps/cpu dumps/gpu --standard ttk_auto
  trueup diff golden.bin out.bin --dtype bf16 --reference-dtype fp32 --shape 128,4096"""
    parser.add_argument(
        "reference", help=".npy, .npz, .safetensors, .pt, .pb or raw .bin, or a folder of them"
    )
    parser.add_argument("candidate", help="the same, to be judged")
    parser.add_argument("--precise", metavar="PATH", help="a higher-precision run of the reference")
    parser.add_argument("--third", metavar="PATH", help="a trusted implementation's output, for cross_check")
    raw = parser.add_argument_group("files that do not describe themselves")
    raw.add_argument("--dtype", help="their element type, such as fp32, bf16, float8_e4m3fn or int4")
    for side in _SIDES:
        raw.add_argument(f"--{side}-dtype", metavar="DTYPE", help=f"the {side}'s, where it differs")
    raw.add_argument("--shape", help="their shape, such as 128,4096 (default: the other side's)")
    standards.add_flags(parser)
    output.add_flags(parser)


def execute(arguments: argparse.Namespace) -> int:
    destinations = output.destinations(arguments)
    options = standards.options(arguments)
    check_options(**options)
    sides = {side: _open(arguments, side) for side in _SIDES}
    with redirect_stdout(sys.stderr):  # a user's standard may print
        result = diff(**sides, **options)
    return output.deliver(result, destinations)


def _open(arguments: argparse.Namespace, side: str) -> Any:
    path, dtype = getattr(arguments, side), getattr(arguments, f"{side}_dtype") or arguments.dtype
    return None if path is None else load(path, dtype, _shape(arguments.shape))


def _shape(text: str | None) -> list[int] | None:
    if text is None:
        return None
    try:
        return [int(length) for length in re.split(r"[\s,xX*]+", text.strip("()[] ")) if length]
    except ValueError:
        raise InputError(f"--shape {text}: expected whole lengths, such as 128,4096") from None
