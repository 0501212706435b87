"""The flags and settings that choose how arrays are judged, shared by `diff` and `run`."""

import argparse
import runpy
import sys
from contextlib import redirect_stdout, suppress
from typing import Any

from msgspec import Struct, structs

from trueup import settings
from trueup.arrays.rule import DEFAULT_WORST, EVERY_OUTPUT, Rule
from trueup.errors import InputError

_SHORTHANDS = ("rtol", "atol", "precision")


class DiffSettings(Struct, forbid_unknown_fields=True):
    standard: str | None = None
    options: dict[str, Any] = {}
    worst: int = DEFAULT_WORST
    rules: list[Rule] = []


def add_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "judging arrays (MATCH is an output's name, a glob on names, or a dtype)"
    )
    group.add_argument(
        "--standard",
        action="append",
        default=[],
        metavar="[MATCH=]NAME",
        help="auto (the default), torch_assert_close, numpy_allclose, numpy_max_ulp, polygraphy_simple, "
        "accordo, ttk_auto, isclose, binary_equal, cosine, requant, quant, stat_rel_err, mix_tolerance, "
        "cross_check, or your own as FILE.py:FUNCTION",
    )
    group.add_argument(
        "--set", action="append", default=[], metavar="[MATCH:]KEY=VALUE", help="an option of the standard"
    )
    group.add_argument("--rtol", help="relative tolerance; with no --standard it selects torch_assert_close")
    group.add_argument("--atol", help="absolute tolerance, likewise")
    group.add_argument(
        "--precision", metavar="TYPE", help="what the candidate means to use inside: tf32, fp16, bf16"
    )
    group.add_argument(
        "--worst", type=int, metavar="N", help="list up to N bad elements (default 5, at most 100)"
    )


def options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `trueup.diff`. Flags override settings, and specific rules general ones."""
    saved = settings.section("diff", DiffSettings, arguments.settings)
    shorthands = {key: _value(text) for key in _SHORTHANDS if (text := getattr(arguments, key)) is not None}
    flagged = [*map(_set_rule, reversed(arguments.set)), Rule(options=shorthands)]
    flagged += map(_standard_rule, reversed(arguments.standard))
    rules = sorted(flagged, key=lambda rule: rule.match == EVERY_OUTPUT)
    rules += [*saved.rules, Rule(standard=saved.standard, options=saved.options)]
    rules = [_with_function(rule) for rule in rules if rule.standard or rule.options]
    return {"rules": rules, "worst": saved.worst if arguments.worst is None else arguments.worst}


def replay_flags(arguments: argparse.Namespace) -> list[str]:
    flags = [f"--{key}={text}" for key in ("standard", "set") for text in getattr(arguments, key)]
    return flags + [
        f"--{key}={text}" for key in (*_SHORTHANDS, "worst") if (text := getattr(arguments, key)) is not None
    ]


def _standard_rule(text: str) -> Rule:
    match, _, name = text.rpartition("=")
    return Rule(match.strip() or EVERY_OUTPUT, name.strip())


def _set_rule(text: str) -> Rule:
    target, equals, value = text.rpartition("=")
    match, _, key = target.rpartition(":")
    if not (equals and key.strip()):
        raise InputError(f"--set {text}: expected KEY=VALUE, such as --set rtol=1e-3")
    return Rule(match.strip() or EVERY_OUTPUT, options={key.strip().lower().replace("-", "_"): _value(value)})


def _value(text: str) -> Any:
    """A number or a truth value where it reads as one."""
    if text.strip().lower() in ("true", "false"):
        return text.strip().lower() == "true"
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text.strip()


def _with_function(rule: Rule) -> Rule:
    path, colon, name = str(rule.standard).rpartition(":")
    if not (colon and path.endswith(".py")):
        return rule
    with redirect_stdout(sys.stderr):
        function = runpy.run_path(path).get(name)
    if not callable(function):
        raise InputError(f"{path} has no function called {name!r}")
    return structs.replace(rule, standard=function)
