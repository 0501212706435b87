"""What the lines of one sample of a GraphNet or PassNet log say."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from trueup.formats.suites import log_ladder
from trueup.scores.ladder import Rungs

_TAG = re.compile(
    r"\[(Datatype\]\[eager\]|Datatype\]\[compiled\]|DataType\]|Shape\](?!\[)|Correctness\]\[equal\]"
    r"|Result\]\[status\]|Fail due to eager|Fail due to compiled):?(.*)"
)
_ERROR = re.compile("E(?:rror|xception):")
_SPEEDUP = "[Speedup][e2e]:"
_PASS_MISS = re.compile(r"\[PassMgr[^\]\n]*Backend\].*No passes modified")

# A line that holds none of these says nothing under either reading.
SIGNS = re.compile(
    r"\[(?:Data[tT]ype|Shape|Correctness|Result|Fail|Speedup)"
    r"|all_close|Error:|Exception:|No passes|model_path"
)


class Evidence(NamedTuple):
    """All that a sample's status rests on, but for its speed-up."""

    eager_failed: bool
    compiled_failed: bool
    pass_miss: bool
    ladder: bool
    eager_dtypes: bool
    compiled_dtypes: bool
    outputs: int
    shapes_match: bool | None
    dtypes_match: bool | None
    passes: Rungs
    # What only the published reading looks at.
    mentions_ladder: bool
    mentions_error: bool
    mentions_pass_miss: bool
    published_passes: Rungs


def read(text: str) -> tuple[Evidence, str]:
    """The evidence in a sample, and its text without the ladder."""
    ladder, text = log_ladder.cut_out(text)
    mentions_pass_miss = "No passes modified" in text
    evidence = _evidence(
        ladder,
        tuple(_TAG.findall(text)),
        mentions_pass_miss and bool(_PASS_MISS.search(text)),
        ladder is not None or "all_close" in text,
        "E" in text and bool(_ERROR.search(text)),  # one character is found far faster
        mentions_pass_miss,
    )
    return evidence, text


def speedup(text: str) -> float | None:
    """The last end-to-end speed-up, unless it is no number or is below 0."""
    start = text.rfind(_SPEEDUP)
    if start < 0:
        return None
    try:
        value = float(text[start + len(_SPEEDUP) :].partition("\n")[0].split()[0])
    except (IndexError, ValueError):
        return None
    return value if 0 <= value < math.inf else None


@lru_cache(maxsize=1024)
def _evidence(
    ladder: log_ladder.Columns | None,
    lines: tuple[tuple[str, str], ...],
    pass_miss: bool,
    mentions_ladder: bool,
    mentions_error: bool,
    mentions_pass_miss: bool,
) -> Evidence:
    tags = dict(lines)
    sides = tags.get("Result][status]", "")
    dtypes, equal = tags.get("Datatype][eager]", "").split(), tags.get("Correctness][equal]", "").split()
    passes = published_passes = log_ladder.passes(ladder or (), dtypes, equal)
    if len(equal) < len(dtypes):  # upstream checks only as many outputs as that line has flags
        published_passes = log_ladder.passes(ladder or (), dtypes[: len(equal)], equal)
    return Evidence(
        eager_failed="Fail due to eager" in tags or "eager:failed" in sides,
        compiled_failed="Fail due to compiled" in tags or "compiled:failed" in sides,
        pass_miss=pass_miss,
        ladder=ladder is not None,
        eager_dtypes="Datatype][eager]" in tags,
        compiled_dtypes="Datatype][compiled]" in tags,
        outputs=len(dtypes),
        shapes_match=_matches(tags.get("Shape]", "")),
        dtypes_match=_matches(tags.get("DataType]", "")),
        passes=passes,
        mentions_ladder=mentions_ladder,
        mentions_error=mentions_error,
        mentions_pass_miss=mentions_pass_miss,
        published_passes=published_passes,
    )


def _matches(line: str) -> bool | None:
    return False if "match:False" in line else True if "match:True" in line else None
