"""The error that users can act on."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or settings. The message names the cause; a command prints it and exits with 2."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a hint."""
    from difflib import get_close_matches

    choices = sorted(known)
    nearest = get_close_matches(str(name), choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from: {', '.join(choices) or '(none)'}"
    return InputError(f"unknown {what} {name!r}; {hint}")
