"""The SQLite databases of CCCL's benchmark scripts."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from math import isfinite
from typing import Any

from trueup.errors import InputError
from trueup.formats import fpzip
from trueup.formats.selection import narrowed
from trueup.formats.source import Source
from trueup.timing.measurement import Measurement, Results, Run, Samples, Summary
from trueup.timing.outcome import Outcome

NAME = "CCCL"

_SETUP = ("toolkit", "revision", "gpu")  # the columns ctk, cccl and gpu
_FIXED = {"ctk", "cccl", "gpu", "variant", "elapsed", "center", "bw", "samples"}

Setup = tuple[str, ...]


def recognises(source: Source) -> bool:
    return source.data.startswith(b"SQLite format 3\0")


def read(source: Source) -> Results:
    try:
        with closing(_connect(source)) as database:
            return _read(database, source)
    except sqlite3.Error as error:
        raise InputError(f"not a readable CCCL database: {error}") from None


def _connect(source: Source) -> sqlite3.Connection:
    if source.path.is_file() and source.path.stat().st_size == len(source.data):
        return sqlite3.connect(f"{source.path.resolve().as_uri()}?mode=ro", uri=True)
    database = sqlite3.connect(":memory:")  # it came through gzip or a pipe
    database.deserialize(source.data)
    return database


def _read(database: sqlite3.Connection, source: Source) -> Results:
    present = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    indexed = [".".join(names) for names in database.execute("SELECT algorithm, bench FROM subbenches")]
    tables = [name for name in indexed if name in present]
    notes = [
        f"{name} has no axes, so CCCL stored no results for it" for name in indexed if name not in present
    ]
    setup = _chosen_setup(database, tables, source)
    rows = [row for table in tables for row in _rows(database, table, setup)]
    blobs = {at: blob for at, (*_, blob) in enumerate(rows) if blob and fpzip.is_supported(blob)}
    decoded = dict(zip(blobs, fpzip.decode(list(blobs.values())), strict=True))
    measurements, unread = [], 0
    for at, (name, parameters, centre, _) in enumerate(rows):
        if centre is None or not isfinite(centre):
            measurements.append(
                Measurement(name, (), parameters=parameters, state=Outcome.FAILED, message="no samples")
            )
            continue
        samples = decoded.get(at)
        if samples is not None and _has_median(samples, centre):
            run = Run(samples)
        else:
            run, unread = Run(stated=Summary(median=centre)), unread + 1
        measurements.append(Measurement(name, (run,), parameters=parameters, single_calls=True))
    if unread:
        notes.append(
            f"the samples of {unread:,} of the rows are damaged or unsupported; their medians are used"
        )
    if "runs" in present:
        measurements += _crashes(database, setup)
    environment = dict(zip(_SETUP, setup, strict=False))
    commit = environment.pop("revision", None)
    return Results(measurements, environment, commit, notes)


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _chosen_setup(database: sqlite3.Connection, tables: list[str], source: Source) -> Setup:
    queries = (f"SELECT DISTINCT ctk, cccl, gpu FROM {_quoted(table)}" for table in tables)
    setups = sorted({setup for query in queries for setup in database.execute(query)})
    choices = [dict(zip(_SETUP, setup, strict=True)) for setup in setups]
    kept = narrowed(choices, source.options.select)
    for key in _SETUP:
        values = sorted({choices[position][key] for position in kept})
        if len(values) > 1:
            raise InputError(
                f"it holds more than one {key} ({'; '.join(values)}). Choose with --select {key}=TEXT, "
                f"or for one side with --select base:{key}=TEXT or --select new:{key}=TEXT"
            )
    return setups[kept[0]] if kept else ()


def _rows(
    database: sqlite3.Connection, table: str, setup: Setup
) -> Iterator[tuple[str, dict[str, str], Any, Any]]:
    if not setup:
        return
    columns = [row[0] for row in database.execute(f"SELECT * FROM {_quoted(table)} LIMIT 0").description]
    axes = [*(column for column in columns if column not in _FIXED), "variant"]
    query = (
        f"SELECT {', '.join(map(_quoted, axes))}, center, samples FROM {_quoted(table)} "
        "WHERE +ctk = ? AND +cccl = ? AND +gpu = ? ORDER BY rowid"  # the plus keeps the scan off the index
    )
    for row in database.execute(query, setup):
        yield table, dict(zip(axes, row, strict=False)), row[-2], row[-1]


def _has_median(samples: Samples, centre: float) -> bool:
    """The stream has no checksum, but the row's centre serves as one."""
    size = len(samples)
    if not size:
        return False
    middle = (samples.item((size - 1) // 2) + samples.item(size // 2)) / 2
    if abs(middle - centre) <= 1e-5 * centre:
        return True
    return bool(samples.min() >= 0 and samples.min() <= centre <= samples.max() < float("inf"))


def _crashes(database: sqlite3.Connection, setup: Setup) -> list[Measurement]:
    codes = {
        bench: str(code)  # the last attempt counts
        for toolkit, revision, bench, code in database.execute("SELECT ctk, cccl, bench, code FROM runs")
        if not setup or (toolkit, revision) == setup[:2]
    }
    return [
        Measurement(bench, state=Outcome.FAILED, message=f"exited with status {code}")
        for bench, code in codes.items()
        if code != "0"
    ]
