"""Every element type that trueup reads, and what its bit patterns mean."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from trueup.errors import unknown

Kind = Literal["float", "complex", "int", "bool"]


@dataclass(frozen=True, eq=False)
class DType:
    name: str
    kind: Kind
    bits: int
    storage: np.dtype[Any]  # one element in memory: NumPy's own type where it has one, else an unsigned code
    fraction_bits: int = 0
    smallest_normal: float = 1.0
    decode: Callable[[int], float] | None = None  # the value of a code, for types of at most 8 bits

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype_of, (self.name,)

    @property
    def is_whole(self) -> bool:
        return self.kind in ("int", "bool")

    @property
    def eps(self) -> float:
        """The gap between 1 and the next value."""
        return 2.0**-self.fraction_bits

    @cached_property
    def table(self) -> NDArray[np.float32]:
        """The value of every code, for types of at most 16 bits. Spare high bits of a byte are ignored."""
        if self.decode:
            return np.array([self.decode(code % 2**self.bits) for code in range(256)], np.float32)
        codes = np.arange(2**self.bits, dtype=f"u{self.storage.itemsize}")
        return self.values(codes.view(self.storage)).astype(np.float32)

    @cached_property
    def ladder(self) -> NDArray[np.float32]:
        """The distinct finite values in order, for types of at most 16 bits."""
        return np.unique(self.table[np.isfinite(self.table)])

    @cached_property
    def largest(self) -> float:
        if self.kind == "complex":
            return self.component.largest
        if self.bits <= 16:
            return float(self.ladder[-1])
        return float((np.iinfo if self.is_whole else np.finfo)(self.storage).max)

    @cached_property
    def overflow(self) -> float:
        """The least magnitude that rounds to infinity."""
        if self.kind == "complex":
            return self.component.overflow
        if self.name == "float32":
            return self.largest + 2.0**103
        if self.bits > 16 or np.inf not in self.table:
            return math.inf
        gap = float(self.ladder[-1] - self.ladder[-2])
        if math.frexp(self.largest)[0] == 0.5:  # at a power of two the grid widens
            gap *= 2
        return self.largest + gap / 2

    @property
    def component(self) -> "DType":
        """The type of a complex number's parts; for other types, the type itself."""
        return DTYPES[f"float{self.bits // 2}"] if self.kind == "complex" else self

    @property
    def widest(self) -> "DType":
        return DTYPES["complex128" if self.kind == "complex" else "float64"]

    def values(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Stored elements as numbers that NumPy can compute with, exactly."""
        if self.decode:
            return np.asarray(self.table[stored])
        if self.name == "bfloat16":
            return np.asarray(np.left_shift(stored, 16, dtype=np.uint32)).view(np.float32)
        if self.name == "complex32":
            parts = np.ascontiguousarray(stored, self.storage).reshape(-1).view(np.float16)
            return parts.astype(np.float32).view(np.complex64).reshape(stored.shape)
        return stored

    def rounded(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Real `values` in this float type: to nearest, ties to even. Without infinities it saturates."""
        with np.errstate(over="ignore", invalid="ignore"):
            wide = np.asarray(values, np.float64)
            if self.bits > 16:
                return wide.astype(self.storage).astype(np.float64)
            ladder = self.ladder.astype(np.float64)
            above = np.clip(np.searchsorted(ladder, wide), 1, len(ladder) - 1)
            low, high = ladder[above - 1], ladder[above]
            even_above = (above - np.searchsorted(ladder, 0)) % 2 == 0
            even_above |= not self.fraction_bits  # among bare powers of two, a tie goes up
            middle = (low + high) / 2
            nearest = np.where((wide > middle) | ((wide == middle) & even_above), high, low)
            if ladder[0] < 0:
                nearest = np.copysign(nearest, wide)  # a zero keeps its sign
            return np.where(np.abs(wide) < self.overflow, nearest, wide * np.inf)


def _minifloat(code: int, *, exponent_bits: int, fraction_bits: int, bias: int, specials: str) -> float:
    sign_bit = 1 << (exponent_bits + fraction_bits)
    magnitude = code & (sign_bit - 1)
    exponent, fraction = divmod(magnitude, 1 << fraction_bits)
    if (specials == "fn" and magnitude == sign_bit - 1) or (specials == "fnuz" and code == sign_bit):
        return math.nan
    if specials == "ieee" and exponent == 2**exponent_bits - 1:
        value = math.nan if fraction else math.inf
    else:
        value = (bool(exponent) + fraction / 2**fraction_bits) * 2.0 ** (max(exponent, 1) - bias)
    return -value if code & sign_bit else value


def _hifloat8(code: int) -> float:
    if code in (0x00, 0x80):
        return math.nan if code else 0.0
    sign, bits = (-1 if code & 0x80 else 1), f"{code & 0x7F:07b}"
    if code & 0x7F == 0x6F:
        return sign * math.inf
    for prefix, exponent_bits in (("11", 4), ("10", 3), ("01", 2), ("001", 1), ("0001", 0)):
        if bits.startswith(prefix):
            field, fraction = bits[len(prefix) :][:exponent_bits], bits[len(prefix) + exponent_bits :]
            exponent = int("1" + field[1:], 2) * (-1 if field[0] == "1" else 1) if field else 0
            return sign * math.ldexp(1 + int(fraction, 2) / (1 << len(fraction)), exponent)
    return sign * math.ldexp(1, int(bits, 2) - 23)


def _native(name: str) -> DType:
    storage = np.dtype(name)
    if storage.kind in "iu":
        return DType(name, "int", 8 * storage.itemsize, storage)
    limits = np.finfo(storage)
    kind: Kind = "float" if storage.kind == "f" else "complex"
    return DType(name, kind, 8 * storage.itemsize, storage, limits.nmant, float(limits.smallest_normal))


def _small_float(name: str, exponent_bits: int, fraction_bits: int, bias: int, specials: str = "") -> DType:
    decode = partial(
        _minifloat, exponent_bits=exponent_bits, fraction_bits=fraction_bits, bias=bias, specials=specials
    )
    bits = 1 + exponent_bits + fraction_bits
    return DType(name, "float", bits, _BYTE, fraction_bits, 2.0 ** (1 - bias), decode)


_BYTE = np.dtype(np.uint8)

DTYPES: dict[str, DType] = {
    dtype.name: dtype
    for dtype in (
        *map(_native, ("float64", "float32", "float16", "complex128", "complex64")),
        *(_native(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
        DType("bool", "bool", 8, _BYTE, decode=lambda code: code != 0),
        DType("bfloat16", "float", 16, np.dtype(np.uint16), 7, 2.0**-126),
        DType("complex32", "complex", 32, np.dtype(np.uint32), 10, 2.0**-14),
        _small_float("float8_e4m3fn", 4, 3, 7, "fn"),
        _small_float("float8_e5m2", 5, 2, 15, "ieee"),
        _small_float("float8_e4m3fnuz", 4, 3, 8, "fnuz"),
        _small_float("float8_e4m3b11fnuz", 4, 3, 11, "fnuz"),
        _small_float("float8_e5m2fnuz", 5, 2, 16, "fnuz"),
        _small_float("float8_e4m3", 4, 3, 7, "ieee"),
        _small_float("float8_e3m4", 3, 4, 3, "ieee"),
        _small_float("float6_e2m3", 2, 3, 1),
        _small_float("float6_e3m2", 3, 2, 3),
        _small_float("float4_e2m1", 2, 1, 1),
        _small_float("float4_e1m2", 1, 2, 1),
        DType(
            "float8_e8m0",
            "float",
            8,
            _BYTE,
            0,
            2.0**-127,
            lambda c: 2.0 ** (c - 127) if c < 255 else math.nan,
        ),
        DType("hifloat8", "float", 8, _BYTE, 3, 2.0**-15, _hifloat8),
        DType("int4", "int", 4, _BYTE, decode=lambda code: code - 16 * (code >= 8)),
        DType("uint4", "int", 4, _BYTE, decode=float),
    )
}

_ALIASES = {
    "double": "float64",
    "float": "float32",
    "half": "float16",
    "bf16": "bfloat16",
    "bfp16": "bfloat16",
    "hif8": "hifloat8",
    "hifp8": "hifloat8",
    "hifloat4": "float4_e1m2",
    "e4m3": "float8_e4m3fn",
    "e4m3fn": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "float8_e8m0fnu": "float8_e8m0",
    "uint1": "uint8",  # compared as its packed bytes
}
_PREFIXES = {"f": "float", "fp": "float", "s": "int", "i": "int", "u": "uint", "c": "complex"}


def dtype_of(name: object) -> DType:
    """The type with this name or short name, in any letter case. NumPy's and torch's dtypes work too."""
    if isinstance(name, DType):
        return name
    text = (np.dtype(name).name if isinstance(name, type | np.dtype) else str(name)).strip().lower()
    text = text.removeprefix("torch.")
    text = re.sub(r"^[a-z]+(?=\d)", lambda prefix: _PREFIXES.get(prefix[0], prefix[0]), text)
    text = re.sub(r"^(float[46]_e\dm\d)fn$", r"\1", _ALIASES.get(text, text))
    if text not in DTYPES:
        raise unknown("dtype", str(name), DTYPES)
    return DTYPES[text]
