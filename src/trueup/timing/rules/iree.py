"""IREE's rule: a change of the mean beyond the threshold of the first pattern that matches the name."""

import re

from trueup.timing.measurement import Measurement
from trueup.timing.outcome import Outcome
from trueup.timing.rules import Judgement, Pairs, changed
from trueup.timing.thresholds import Amount, amount

_LATENCY = [
    (re.compile(pattern), amount(margin))
    for pattern, margin in {
        r"DeepLabV3.*big-core.*LLVM-CPU.* @ Pixel": "20%",
        r"MobileBertSquad.*big-core.*LLVM-CPU-Sync @ Pixel-4": "20%",
        r"MobileNetV2.*LLVM-CPU.* @ Pixel": "15%",
        r"MobileNetV3Small.*LLVM-CPU.* @ Pixel": "25%",
        r"MobileSSD.*little-core.*LLVM-CPU.* @ Pixel-6": "20%",
        r"PoseNet.*big-core.*LLVM-CPU.* @ Pixel": "15%",
        r"DeepLabV3_fp32.*x86_64": "1ms",
        r"EfficientNet_int8.*x86_64": "1ms",
        r"MobileNetV1_fp32.*x86_64": "1ms",
        r"MobileNetV2_fp32.*x86_64": "2ms",
        r"MobileNetV3Small_fp32.*x86_64": "1ms",
        r"PersonDetect_int8.*x86_64": "0.5ms",
        r"PoseNet_fp32.*x86_64": "1ms",
        r"MobileBertSquad.*int8.*full-inference.*GPU-Mali": "10%",
        r"MobileBertSquad.*fp16.*full-inference.*GPU-Mali": "10%",
        r"MobileNetV3Small.*full-inference.*GPU-Mali": "2ms",
        r"DeepLabV3.*GPU-Mali": "1ms",
        r"PersonDetect.*int8.*GPU-Mali": "0.2ms",
        r"EfficientNet.*int8.*GPU-Mali": "1.5ms",
        r"MobileNet.*GPU": "1ms",
        r".*CPU-ARM": "10%",
        r".*x86_64": "10%",
    }.items()
]
_BY_METRIC = {
    "compilation_time": Amount(100),
    "stream_dispatch_count": Amount(0),
    "dispatch_count": Amount(0),
}
_OTHERWISE = Amount(5)
_ROUNDING = 1e-12  # IREE works in whole nanoseconds, where a change of just the threshold is exact
_PHONE = " @ pixel"


def judge(pairs: Pairs) -> list[Judgement]:
    bases = map(_mean, pairs.base, pairs.base_digest.average.tolist())
    news = map(_mean, pairs.new, pairs.new_digest.average.tolist())
    return list(map(_judgement, pairs.new, bases, news, pairs.margins))


def _mean(measurement: Measurement, computed: float) -> float:
    stated = measurement.runs[0].stated if len(measurement.runs) == 1 else None
    return stated.mean if stated and stated.mean > 0 else computed


def _threshold(measurement: Measurement) -> Amount:
    if measurement.metric.name != "time":
        return _BY_METRIC.get(measurement.metric.name, _OTHERWISE)
    return next((margin for pattern, margin in _LATENCY if pattern.match(measurement.name)), _OTHERWISE)


def _judgement(measurement: Measurement, base: float, new: float, chosen: Amount | None) -> Judgement:
    margin = chosen or _threshold(measurement)
    # Nothing can fall by 100%, so such a threshold applies to the ratio both ways.
    yardstick = min(base, new) if margin.unit == "%" and margin.value >= 100 else base
    same = abs(new - base) <= margin.allowed(yardstick, measurement.metric.unit) + _ROUNDING * abs(base)
    missed = not chosen and _PHONE in measurement.name and measurement.metric.name == "time"
    note = "IREE's thresholds for phones look for '@ Pixel', and do not match this name" if missed else ""
    return Judgement(
        Outcome.SAME if same else changed(measurement, new > base), base, new, "mean", margin, note=note
    )
