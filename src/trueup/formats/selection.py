"""`--select`: choosing among the revisions, GPUs and toolkits that a database or a folder holds."""

from collections.abc import Mapping, Sequence

from trueup.errors import InputError, unknown

KEYS = ("revision", "gpu", "cpu", "toolkit", "environment", "machine")
READER_KEYS = ("baseline", "side")  # these the Criterion and trueup readers take for themselves

_SYNONYMS = {"cccl": "revision", "commit": "revision", "ctk": "toolkit"}


def narrowed(choices: Sequence[Mapping[str, str]], selectors: Sequence[str]) -> list[int]:
    """The positions of the choices that the selectors admit.

    KEY=TEXT must match; several for one key are alternatives. Bare TEXT narrows whichever key it occurs in.
    """
    wanted: dict[str, list[str]] = {}
    for selector in selectors:
        key, equals, text = selector.partition("=")
        key = _SYNONYMS.get(key, key)
        if not equals:
            for key in KEYS:
                if any(selector in choice.get(key, "") for choice in choices):
                    wanted.setdefault(key, []).append(selector)
        elif key in KEYS:
            wanted.setdefault(key, []).append(text)
        elif key not in READER_KEYS:
            raise unknown("key for --select", key, [*KEYS, *READER_KEYS])
    kept = list(range(len(choices)))
    for key, texts in wanted.items():
        present = {choices[position].get(key, "") for position in kept}
        matching = present.intersection(texts) or {v for v in present if any(text in v for text in texts)}
        if kept and not matching:
            found = ", ".join(sorted(filter(None, present))) or "none is recorded"
            raise InputError(f"no {key} matches {' or '.join(map(repr, texts))} (found: {found})")
        kept = [position for position in kept if choices[position].get(key, "") in matching]
    return kept
