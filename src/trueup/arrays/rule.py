"""A user's choice of standard for some outputs, as flags, settings and `trueup.diff` state it."""

from typing import Any

from msgspec import Struct

EVERY_OUTPUT = "*"
DEFAULT_WORST = 5


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """A standard, options or both, for the outputs whose name or dtype is `match`."""

    match: str = EVERY_OUTPUT  # a name, a glob on names, or a dtype
    standard: Any = None  # a name or a function
    options: dict[str, Any] = {}
