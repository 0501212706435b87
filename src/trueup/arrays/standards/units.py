"""The relative error that `auto` counts as one unit."""

from trueup.arrays.dtypes import DType, dtype_of
from trueup.errors import InputError

# Wide types get room for long sums (float32 none for TF32); 16-bit types get one step.
_UNITS = {"float64": 2.0**-40, "float32": 2.0**-16, "float16": 2.0**-10, "bfloat16": 2.0**-7}
_TF32 = 2.0**-10


def unit_of(dtype: DType) -> float:
    """An 8-bit value may move one step, but few of them may."""
    return _UNITS.get(dtype.name, dtype.eps / 8)


def declared_unit(precision: str | float | None) -> float:
    """The unit for a kernel that works in this precision inside, or for this typical relative error."""
    if not isinstance(precision, str):
        return precision or 0.0
    if precision.lower() in ("tf32", "tensorfloat32", "hifloat32"):
        return _TF32
    try:
        dtype = dtype_of(precision)
    except InputError:
        dtype = None
    if dtype is None or dtype.kind != "float" or dtype.bits < 8 or not dtype.fraction_bits:
        raise InputError(f"unknown precision {precision!r}; use tf32, a float type such as bf16, or a number")
    return _UNITS.get(dtype.name, dtype.eps / 2)


def precision_hint(rms: float, worst: float, unit: float) -> str:
    """The declaration, if any, that noise of this size and shape would fit."""
    for name, described in (("tf32", "TF32 or float16"), ("bf16", "bfloat16")):
        declared = declared_unit(name)
        if declared > unit and declared / 16 < rms < declared and worst < 12 * rms:
            return f"the noise is what {described} inside gives; if that is intended, set precision={name}"
    return ""
