"""Which standard, with which options, judges each output."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile
from typing import Any

from trueup.arrays import standards
from trueup.arrays.dtypes import DType, dtype_of
from trueup.arrays.rule import EVERY_OUTPUT, Rule
from trueup.arrays.standards.base import Standard
from trueup.errors import InputError, unknown


class Choice:
    """Rules in order of precedence. The first with a standard decides it; earlier options override later."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._everywhere = all(rule.match == EVERY_OUTPUT for rule in rules)
        self._built: dict[tuple[int, ...], Standard] = {}
        general = [at for at, rule in enumerate(rules) if rule.match == EVERY_OUTPUT]
        self.default = self._standard(tuple(general))
        # A mistake in any rule shows now, whichever outputs turn up.
        in_use = [self._name(tuple(sorted({*general, at}))) for at in range(len(rules))] or ["auto"]
        for at, rule in enumerate(rules):
            overridden = self._name(tuple(sorted({at, *(other for other in general if other > at)})))
            _check_known(rule.options, [*in_use, overridden] if rule.standard is None else [rule.standard])
            if rule.standard is not None:
                self._standard(tuple(sorted({*general, at})))

    def for_output(self, name: str, dtype: DType) -> Standard:
        if self._everywhere:
            return self.default
        return self._standard(
            tuple(at for at, rule in enumerate(self._rules) if _covers(rule.match, name, dtype))
        )

    def _name(self, matching: tuple[int, ...]) -> Any:
        rules = [self._rules[at] for at in matching]
        name = next((rule.standard for rule in rules if rule.standard is not None), "auto")
        ahead = takewhile(lambda rule: rule.standard is None, rules)
        has_tolerance = any("rtol" in rule.options or "atol" in rule.options for rule in ahead)
        return "torch_assert_close" if has_tolerance and _key(name) == "auto" else name

    def _standard(self, matching: tuple[int, ...]) -> Standard:
        if matching not in self._built:
            name = self._name(matching)
            known, options = standards.option_names(name), dict[str, Any]()
            for rule in (self._rules[at] for at in reversed(matching)):
                if _key(rule.standard) in (None, _key(name)):
                    options |= {
                        key: value for key, value in rule.options.items() if known is None or key in known
                    }
            self._built[matching] = standards.build(name, options)
        return self._built[matching]


def choose(standard: Any, rules: Sequence[Rule], options: Mapping[str, Any]) -> Choice:
    """From `diff`'s arguments. `standard` may map names or dtypes to a standard, or to one and options."""
    specific = list(rules)
    if isinstance(standard, Mapping):
        for match, chosen in sorted(standard.items(), key=lambda item: item[0] == EVERY_OUTPUT):
            name, own = chosen if isinstance(chosen, tuple) else (chosen, {})
            specific.append(Rule(match if isinstance(match, str) else dtype_of(match).name, name, own))
        standard = None
    given = {key: value for key, value in options.items() if value is not None}
    return Choice([*specific, Rule(options=given), Rule(standard=standard)])


def _covers(match: str, name: str, dtype: DType) -> bool:
    return name == match or fnmatchcase(name, match) or _dtype_named(match) is dtype


@lru_cache(256)
def _dtype_named(match: str) -> DType | None:
    with suppress(InputError):
        return dtype_of(match)
    return None


def _key(standard: Any) -> Any:
    return standards.canonical(standard) if isinstance(standard, str) else standard


def _check_known(options: Mapping[str, Any], among: Sequence[Any]) -> None:
    names = [standards.option_names(standard) for standard in among]
    if None in names:
        return
    known = {name for group in names for name in group or ()}
    for key in options.keys() - known:
        labels = sorted(
            {_key(standard) if isinstance(standard, str) else "your standard" for standard in among}
        )
        raise InputError(f"{', '.join(labels)}: {unknown('option', key, known)}")
