"""IREE's run results and compilation statistics, each in its current and its older layout."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from trueup.errors import InputError
from trueup.formats import gbench
from trueup.formats.source import Options, Source, labels
from trueup.timing.measurement import NO_SAMPLES, Measurement, Results, Run, Summary, sampled
from trueup.timing.outcome import Outcome
from trueup.timing.units import TIME, Metric

NAME = "IREE"

Entry = dict[str, Any]

# Each metric, where its value is, and the two endings that IREE's dashboard gives its series.
_COMPILATION = (
    (
        Metric("compilation_time", "s"),
        ("compilation_time_ms",),
        "e54cd682-c079-4c42-b4ad-d92c4bedea13",
        "compilation:module:compilation-time",
    ),
    (
        Metric("total_dispatch_component_bytes", "B", exact=True),
        ("module_component_sizes", "total_dispatch_component_bytes"),
        "9e15f7e6-383c-47ec-bd38-ecba55a5f10a",
        "compilation:module:component-size:total-dispatch-size",
    ),
    (
        Metric("file_bytes", "B", exact=True),
        ("module_component_sizes", "file_bytes"),
        "2c8a9198-c01c-45b9-a7da-69c82cf749f7",
        "compilation:module:total-artifact-size",
    ),
    (
        Metric("stream_dispatch_count", "count", exact=True),
        ("ir_stats", "stream_dispatch_count"),
        "7b72cd9e-43ed-4078-b6d3-20b810f9e4ad",
        "compilation:ir:stream-dispatch-count",
    ),
)


def recognises(source: Source) -> bool:
    return source.has("compilation_statistics") or source.has("commit", "benchmarks")


def read(source: Source) -> Results:
    document = source.json
    runs, compilations = document.get("benchmarks", ()), document.get("compilation_statistics", ())
    measurements = [each for entry in runs for each in _latency(entry, source.options)]
    measurements += [each for entry in compilations for each in _compilation(entry)]
    for (name, _), count in Counter((each.name, each.metric) for each in measurements).items():
        if count > 1:
            raise InputError(f"duplicate benchmark name {name!r}")
    devices = [_info(entry).get("device_info") or {} for entry in runs]
    environment = {
        key: "; ".join(sorted({device.get(field) or "Unknown" for device in devices} - {"Unknown"}))
        for key, field in {"cpu": "cpu_uarch", "gpu": "gpu_name", "device": "model"}.items()
    }
    commit = document.get("commit")
    return Results(measurements, labels(environment), None if commit == "<unknown>" else commit)


def _info(entry: Entry) -> Entry:
    return dict(entry.get("info") or entry["benchmark_info"])


def _name(info: Entry) -> str:
    """The oldest files have no name, so one is made from the parts that tell benchmarks apart."""
    if info.get("name"):
        return str(info["name"])
    words: list[Any] = [f"{info['model_name']} [{','.join(info['model_tags'])}] ({info['model_source']})"]
    words += [
        info.get("target_arch"),
        *(",".join(info.get(key) or ()) for key in ("compile_tags", "bench_mode")),
    ]
    if device := info.get("device_info"):
        processor = f"GPU-{device['gpu_name']}" if "vulkan" in info["runner"] else f"CPU-{device['cpu_abi']}"
        words.append(f"with {info['runner']} @ {device['model']} ({processor})")
    return " ".join(filter(None, words))


def _latency(entry: Entry, options: Options) -> Iterator[Measurement]:
    name = _name(_info(entry))
    series = _info(entry).get("run_config_id") or name
    metrics = entry.get("metrics", {})
    rows = (metrics.get("raw_data") or {}).get("benchmarks", ()) if metrics else entry["results"]
    if failure := next((row for row in rows if row.get("error_occurred")), None):
        yield Measurement(name, id=series, state=Outcome.FAILED, message=failure.get("error_message", ""))
        return
    yield Measurement(name, (_run(metrics, rows, "real_time"),), TIME, id=series)
    if options.wants("cpu_time"):
        run = _run(metrics, rows, "cpu_time")
        yield Measurement(name, (run,), Metric("cpu_time", "s"), id=f"{series} [cpu_time]")
    for key in ("host_memory", "device_memory"):
        if options.wants(key) and key in metrics:
            peak = sampled(metrics[key]["peak"])
            yield Measurement(name, (peak,), Metric(key, "B", exact=True), id=f"{series} [{key}]")


def _run(metrics: Entry, rows: list[Entry], key: str) -> Run:
    repetitions = [row for row in rows if not row["name"].endswith(("_mean", "_median", "_stddev", "_cv"))]
    if metrics:
        figures, units = metrics[key], {metrics[key]["unit"]}
    else:
        figures = {row["name"].rpartition("_")[2]: round(row[key]) for row in rows}
        units = {row["time_unit"] for row in rows}
    if units != {"ns"}:
        raise InputError(f"times must be in ns, not {' or '.join(sorted(units - {'ns'}))}")
    stated = Summary(
        **{part: figures[part] / 1e9 for part in ("mean", "median", "stddev") if part in figures}
    )
    run = gbench.run_of(repetitions, key)
    # Results that were edited or summarised elsewhere may not match the raw data that they carry.
    agrees = run and not abs(run.samples.sum() / len(repetitions) - stated.mean) > 1e-3 * stated.mean + 1e-9
    return Run(run.samples if run and agrees else NO_SAMPLES, stated)


def _compilation(entry: Entry) -> Iterator[Measurement]:
    info = entry["compilation_info"]
    name = _name(info)
    identity = info.get("gen_config_id") or name
    for metric, path, metric_id, suffix in _COMPILATION:
        if path == ("ir_stats", "stream_dispatch_count") and not entry.get("ir_stats"):
            continue
        value = entry[path[0]][path[-1]] if metric.exact else entry[path[0]] / 1e3
        series = f"{identity} [{suffix}]" if " " in identity else f"{identity}-{metric_id}"
        yield Measurement(name, (sampled(value),), metric, id=series, single_calls=not metric.exact)
