"""The named rules for arrays."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from trueup.arrays.standards import cann, frameworks
from trueup.arrays.standards.auto import Auto
from trueup.arrays.standards.base import Standard
from trueup.arrays.standards.cross_check import CrossCheck
from trueup.arrays.standards.custom import Check, Custom
from trueup.arrays.standards.polygraphy import PolygraphySimple
from trueup.arrays.standards.ttk_auto import TtkAuto
from trueup.errors import InputError, unknown

_BUILT_IN: dict[str, type[Standard]] = {
    standard.name: standard
    for standard in (
        Auto,
        cann.Isclose,
        cann.BinaryEqual,
        cann.Cosine,
        cann.Requant,
        cann.Quant,
        cann.StatRelErr,
        cann.MixTolerance,
        CrossCheck,
        TtkAuto,
        frameworks.Accordo,
        frameworks.TorchAssertClose,
        frameworks.NumpyAllclose,
        frameworks.NumpyMaxUlp,
        PolygraphySimple,
    )
}
_ALIASES = {"close": "isclose", "bin": "binary_equal", "binary": "binary_equal", "mixed": "mix_tolerance"}
_registered: dict[str, Check] = {}


def register_standard(name: str, check: Check) -> None:
    """Let `standard=name` mean `check(reference, candidate, **options)`. A name can be taken only once."""
    key = canonical(name)
    if key in _BUILT_IN or _registered.setdefault(key, check) is not check:
        raise InputError(f"there already is a standard called {name!r}")


def canonical(name: str) -> str:
    key = name.strip().lower().replace("-", "_")
    return _ALIASES.get(key, key)


def option_names(standard: str | Check) -> Collection[str] | None:
    """None if it takes any."""
    found = _find(standard)
    if isinstance(found, type):
        return found.__struct_fields__  # type: ignore[attr-defined,no-any-return]
    parameters = list(inspect.signature(found).parameters.values())
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return [parameter.name for parameter in parameters[2:]]


def build(standard: str | Check, options: Mapping[str, Any]) -> Standard:
    found = _find(standard)
    if not isinstance(found, type):
        name = standard if isinstance(standard, str) else getattr(found, "__name__", "custom")
        return Custom(name=name, check=found, options=options)
    plain = {key: value.item() if hasattr(value, "item") else value for key, value in options.items()}
    try:
        return msgspec.convert(plain, found, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{found.name}: {str(error).replace('$.', '')}") from None  # type: ignore[attr-defined]


def _find(standard: str | Check) -> type[Standard] | Check:
    if callable(standard):
        return standard
    key = canonical(str(standard))
    if found := _BUILT_IN.get(key) or _registered.get(key):
        return found
    raise unknown("standard", standard, [*_BUILT_IN, *_registered])
