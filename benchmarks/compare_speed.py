"""Time the whole `trueup compare` command beside its peers, on generated files.

    python benchmarks/compare_speed.py --peer-python PYTHON [--cccl compare.py] [--google compare.py]

PYTHON needs `fpzip`, to write the CCCL databases, and whatever the two peers' scripts import.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

FLOOR = "import json, sys, numpy; [json.load(open(path)) for path in sys.argv[1:]]"


def write_google(path, benchmarks, seed):
    rng, rows = np.random.default_rng(seed), []
    for index in range(benchmarks):
        name = f"BM_kernel_{index // 10}<float>/{2 ** (index % 10)}"
        times = (100 + index) * np.exp(rng.normal(0, 0.01) + rng.exponential(0.01, 10))
        common = {"family_index": index // 10, "per_family_instance_index": index % 10, "run_name": name}
        common |= {"repetitions": 10, "threads": 1, "iterations": 1000, "time_unit": "ns"}
        for repetition, value in enumerate(times):
            kind = {"name": name, "run_type": "iteration", "repetition_index": repetition}
            rows.append(kind | common | {"real_time": value, "cpu_time": value * 0.999})
        spread = times.std(ddof=1)
        figures = {
            "mean": times.mean(),
            "median": np.median(times),
            "stddev": spread,
            "cv": spread / times.mean(),
        }
        for aggregate, value in figures.items():
            kind = {"name": f"{name}_{aggregate}", "run_type": "aggregate", "aggregate_name": aggregate}
            rows.append(kind | common | {"real_time": value, "cpu_time": value})
    path.write_text(json.dumps({"context": {"num_cpus": 2}, "benchmarks": rows}, indent=2))


def write_cccl(path, rows, seed):
    import fpzip

    rng = np.random.default_rng(seed)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE subbenches (algorithm TEXT, bench TEXT)")
        for algorithm in (f"cub.bench.algorithm{index}" for index in range(rows // 200)):
            database.execute("INSERT INTO subbenches VALUES (?, 'base')", [algorithm])
            database.execute(
                f'CREATE TABLE "{algorithm}.base" (ctk TEXT, cccl TEXT, gpu TEXT, variant TEXT, '
                'elapsed REAL, center REAL, bw REAL, samples BLOB, "T{ct}" TEXT, "Elements{io}[pow2]" TEXT)'
            )
            for row in range(200):
                samples = np.sort(rng.normal(1, 0.01, 500) * 1e-5 * (row + 1)).astype(np.float32)
                values = ["12.9", f"v{seed}", "GPU", "base", 1.0, float(np.median(samples)), 0.5]
                values += [fpzip.compress(samples), f"T{row // 20}", str(row % 20 + 10)]
                database.execute(f'INSERT INTO "{algorithm}.base" VALUES (?,?,?,?,?,?,?,?,?,?)', values)


def measure(commands, repeats):
    """The least wall time in seconds, and the peak memory in MB, of each command; they run in turns."""
    results = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            results[name].append((time.perf_counter() - start, usage.ru_maxrss / 1024))
            process.returncode = os.waitstatus_to_exitcode(status)
            assert process.returncode == 0, command
    return {name: min(each) for name, each in results.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--cccl", help="CCCL's benchmarks/scripts/compare.py")
    parser.add_argument("--google", help="Google Benchmark's tools/compare.py")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "trueup-compare-speed"))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--write", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:  # in a process of its own, whose memory the timed ones do not inherit
        kind, path, size, seed = arguments.write
        return {"json": write_google, "db": write_cccl}[kind](Path(path), int(size), int(seed))
    arguments.folder.mkdir(exist_ok=True)
    python, trueup = arguments.peer_python, [sys.executable, "-m", "trueup", "compare", "--fail-on", "none"]
    for kind, size in [("json", 20), ("json", 2000), ("json", 20000), ("db", 10000), ("db", 100000)]:
        pair = [arguments.folder / f"{size}-{seed}.{kind}" for seed in (1, 2)]
        for seed, path in enumerate(pair, 1):
            if not path.exists():
                subprocess.run([python, __file__, "--write", kind, path, str(size), str(seed)], check=True)
        commands = {"trueup": [*trueup, *pair]}
        if kind == "json" and size <= 2000:
            commands["NumPy and json.load"] = [sys.executable, "-c", FLOOR, *pair]
        if (kind, size) == ("db", 10000):
            commands["trueup --rule cccl --full"] = [*trueup, *pair, "--rule", "cccl", "--full"]
            commands |= {"CCCL": [python, arguments.cccl, *pair]} if arguments.cccl else {}
        results = measure(commands, arguments.repeats if size <= 10000 else 1)
        if (kind, size) == ("json", 2000) and arguments.google:
            results |= measure({"Google": [python, arguments.google, "benchmarks", *pair]}, 1)
        for name, (seconds, megabytes) in results.items():
            print(f"{size:>7,} rows, {kind:4}  {name:26} {seconds:6.2f} s {megabytes:6.0f} MB", flush=True)
    return None


if __name__ == "__main__":
    main()
