"""Small benchmark result files, written for the tests."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

CORPUS = Path(__file__).parents[2] / "shared" / "corpus" / "results"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="other people's result files are not here")

ONE_TWO_THREE = bytes.fromhex(
    "66707929870ef0ff0002fd000000ff000000ff000000ff00f33bd3dc6b082600d1134c80000000"
)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def steady(centre, count=30, noise=0.003, seed=0):
    return (centre * np.random.default_rng(seed).normal(1, noise, count)).tolist()


def google(path, benchmarks, unit="ns", **extra):
    rows = [
        {
            "name": name,
            "run_name": name,
            "run_type": "iteration",
            "real_time": value,
            "time_unit": unit,
            **extra,
        }
        for name, values in benchmarks.items()
        for value in values
    ]
    return write(path, {"context": {}, "benchmarks": rows})


def cccl(path, *rows):
    """Each row holds what differs from a usual one."""
    usual = {
        "ctk": "12",
        "cccl": "v1",
        "gpu": "A",
        "variant": "base",
        "center": 2.0,
        "samples": ONE_TWO_THREE,
    }
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE subbenches AS SELECT 'cub.bench.sum' AS algorithm, 'base' AS bench")
        database.execute("INSERT INTO subbenches VALUES ('cub.bench.launch', 'base')")
        database.execute(f"CREATE TABLE 'cub.bench.sum.base' ({', '.join(usual | rows[0])})")
        for row in rows:
            values = list((usual | row).values())
            database.execute(
                f"INSERT INTO 'cub.bench.sum.base' VALUES ({','.join('?' * len(values))})", values
            )
    return path


def iree_run(path, benchmarks, commit="1" * 40):
    def entry(name, values):
        figures = {"mean": round(np.mean(values)), "median": round(np.median(values)), "unit": "ns"}
        rows = [{"name": "BM", "real_time": value, "time_unit": "ns"} for value in values]
        metrics = {"real_time": figures, "raw_data": {"benchmarks": rows}}
        return {"info": {"name": name, "run_config_id": f"id {name}"}, "metrics": metrics}

    return write(path, {"commit": commit, "benchmarks": [entry(*each) for each in benchmarks.items()]})


def iree_compile(path, milliseconds=1000, size=1000, dispatches=10):
    entry = {
        "compilation_info": {"name": "model", "gen_config_id": "id"},
        "compilation_time_ms": milliseconds,
        "module_component_sizes": {"file_bytes": size, "total_dispatch_component_bytes": 500},
        "ir_stats": {"stream_dispatch_count": dispatches},
    }
    return write(path, {"commit": "1" * 40, "compilation_statistics": [entry]})


def nvbench(path, means, count=100, noise=0.001):
    """`means` is keyed by device and axis value."""

    def state(device, size, mean):
        figures = {"sample_size": count, "time/gpu/mean": mean, "time/gpu/stdev/relative": noise}
        summaries = [
            {"tag": f"nv/cold/{tag}", "data": [{"name": "value", "value": str(v)}]}
            for tag, v in figures.items()
        ]
        return {"device": device, "axis_values": [{"name": "N", "value": str(size)}], "summaries": summaries}

    states = [state(*key, mean) for key, mean in means.items()]
    return write(path, {"devices": [{"name": "GPU"}], "benchmarks": [{"name": "copy", "states": states}]})


def outcomes(result, key="name"):
    return {getattr(row, key): row.outcome for row in result.rows}
