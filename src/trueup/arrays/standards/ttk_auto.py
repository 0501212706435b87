"""CANN's own choice of method for each dtype."""

from typing import ClassVar, Literal

from msgspec import structs

from trueup.arrays.dtypes import DType
from trueup.arrays.standards.base import Limit, Share, Standard
from trueup.arrays.standards.cann import ONLY_EXACT, BinaryEqual, Isclose, MixTolerance, Requant


class TtkAuto(Standard, frozen=True):
    """Each option goes to the methods that have it."""

    name: ClassVar[str] = "ttk_auto"

    rtol: Limit | None = None
    atol: Limit | None = None
    ptol: Share | None = None
    required_matched_ratio: Share | None = None
    max_abs_error_limit: Limit | None = None
    edition: Literal[1, 2] | None = None

    def for_dtype(self, dtype: DType) -> Standard:
        method: type[Standard] = MixTolerance
        if dtype.is_whole or dtype.name in ONLY_EXACT:
            method = BinaryEqual
        elif dtype.kind == "complex":
            method = Isclose
        elif dtype.name == "hifloat8":
            method = Requant
        given = {key: value for key, value in structs.asdict(self).items() if value is not None}
        return method(**{key: given[key] for key in method.__struct_fields__ if key in given})
