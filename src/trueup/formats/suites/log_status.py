"""The status of a sample in a log: by the corrected rules, and as upstream's scorer reads it."""

from trueup.formats.suites.log_lines import Evidence


def corrected(seen: Evidence, speedup: float | None) -> str:
    if seen.eager_failed:
        return "eager_fail"
    if seen.compiled_failed:
        return "pass_miss" if seen.pass_miss else "compile_fail"
    if not seen.ladder and (side := _silent_side(seen)):
        return side
    if seen.shapes_match is False:
        return "shape_mismatch"
    if seen.dtypes_match is False:
        return "type_mismatch"
    if unconfirmed := _unconfirmed(seen, seen.ladder):
        return unconfirmed
    if not seen.outputs or not speedup:
        return "runtime_fail"
    return "pass_miss" if seen.pass_miss else "correct"


def published(seen: Evidence, speedup: float | None) -> str:
    if not seen.mentions_ladder and (side := _silent_side(seen)):
        return side
    if unconfirmed := _unconfirmed(seen, seen.mentions_ladder):
        return unconfirmed
    if seen.mentions_error:
        return "runtime_fail"
    if seen.mentions_pass_miss:
        return "pass_miss"
    return "runtime_fail" if speedup is None else "correct"  # with none, upstream crashes


def _silent_side(seen: Evidence) -> str | None:
    if not seen.eager_dtypes:
        return "eager_fail"
    return None if seen.compiled_dtypes else "compile_fail"


def _unconfirmed(seen: Evidence, ladder: bool) -> str | None:
    if not ladder and not seen.shapes_match:
        return "shape_mismatch"
    return None if seen.dtypes_match else "type_mismatch"
