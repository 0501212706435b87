"""Choosing benchmarks by name, and matching those that the two sides name differently."""

from msgspec.structs import replace

from trueup.timing.measurement import Measurement, Results
from trueup.timing.thresholds import compiled


def chosen(
    base: Results, new: Results, only: str | None, pair: tuple[str, str] | None
) -> tuple[Results, Results]:
    """Keep the benchmarks that `only` finds. With `pair`, set the names that hold one against the other."""
    if only:
        found = compiled(only).search
        base, new = (
            replace(side, measurements=[m for m in side.measurements if found(m.name)])
            for side in (base, new)
        )
    if pair:
        label = f"[{pair[0]} vs {pair[1]}]"
        base, new = _renamed(base, pair[0], pair[1], label), _renamed(new, pair[1], pair[0], label)
    return base, new


def _renamed(side: Results, own: str, other: str, label: str) -> Results:
    def is_own(each: Measurement) -> bool:
        # With `sort` against `sort_fast`, the second is not one of the first.
        return own in each.name and not (own != other and own in other and other in each.name)

    def swapped(text: str) -> str:
        return text.replace(own, label, 1)

    renamed = [
        replace(each, name=swapped(each.name), id=swapped(each.id), family=swapped(each.family), alias="")
        for each in filter(is_own, side.measurements)
    ]
    return replace(side, measurements=renamed)
