"""`-k`: words to look for in a case's name, joined by `and`, `or`, `not` and brackets."""

import re
from collections.abc import Callable

from trueup.errors import InputError

Matcher = Callable[[str], bool]

_DEEPEST = 100


def matcher(expression: str) -> Matcher:
    """Letter case is ignored, and an empty expression matches everything."""
    parser = _Parser(expression)
    if not parser.words:
        return lambda _: True
    matches = parser.either()
    if parser.words:
        raise parser.expected("`and` or `or`")
    return lambda name: matches(name.casefold())


class _Parser:
    def __init__(self, expression: str) -> None:
        self._expression = expression
        self.words: list[str] = re.findall(r"[()]|[^\s()]+", expression.casefold())
        if self.words.count("(") + self.words.count("not") > _DEEPEST:
            raise InputError(f"-k takes at most {_DEEPEST} brackets and `not`s")

    def either(self) -> Matcher:
        parts = self._joined("or", self._both)
        return lambda name: any(part(name) for part in parts)

    def expected(self, what: str) -> InputError:
        place = f"before {self.words[0]!r}" if self.words else "at the end"
        return InputError(f"-k {self._expression!r}: expected {what} {place}")

    def _both(self) -> Matcher:
        parts = self._joined("and", self._single)
        return lambda name: all(part(name) for part in parts)

    def _single(self) -> Matcher:
        if self._take("not"):
            negated = self._single()
            return lambda name: not negated(name)
        if self._take("("):
            inner = self.either()
            if not self._take(")"):
                raise self.expected("`)`")
            return inner
        if not self.words or self.words[0] in ("and", "or", ")"):
            raise self.expected("a word")
        word = self.words.pop(0)
        return lambda name: word in name

    def _joined(self, joint: str, part: Callable[[], Matcher]) -> list[Matcher]:
        parts = [part()]
        while self._take(joint):
            parts.append(part())
        return parts

    def _take(self, word: str) -> bool:
        return self.words[:1] == [word] and bool(self.words.pop(0))
