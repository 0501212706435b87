"""One small reader for each benchmark format. A reader is a module with `recognises` and `read`."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from importlib import import_module
from io import BytesIO
from pathlib import Path

from msgspec.structs import replace

from trueup.errors import InputError
from trueup.formats.source import Format, Options, Source
from trueup.timing.measurement import Results

# In the order of trial: the signs of the last few are the least distinctive.
FORMATS = (
    "cccl",
    "own",
    "gbench",
    "iree",
    "nvbench",
    "pytest_benchmark",
    "pyperf",
    "hyperfine",
    "jmh",
    "asv",
    "criterion",
    "go",
    "plain_csv",
    "triton",
)

LARGEST_FILE = 2 << 30


class UnknownFormatError(InputError):
    """The file holds no benchmark results that we know of."""


def read(path: Path, options: Options | None = None, formats: Sequence[Format] = ()) -> Results:
    """Read one file, whatever it is called. `formats` are tried before the built-in ones."""
    try:
        source = Source(path, _content(path), options or Options())
        chosen = next((each for each in _candidates(formats) if each.recognises(source)), None)
    except UnicodeDecodeError as error:
        kind = InputError if path.suffix.lower() in (".csv", ".tsv", ".json") else UnknownFormatError
        line = error.object.count(b"\n", 0, error.start) + 1
        raise kind(f"{path}, line {line}: not UTF-8 or UTF-16 text; save the file as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be benchmark results") from None
    if chosen is None:
        raise _unknown(source)
    try:
        return replace(chosen.read(source), formats=(chosen.name,), paths=(str(path),))
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: not valid {chosen.name} results: {cause}") from error


def _candidates(formats: Sequence[Format]) -> Iterator[Format]:
    yield from formats
    for name in FORMATS:
        module = import_module(f"trueup.formats.{name}")
        yield Format(module.NAME, module.recognises, module.read)


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path}: over {LARGEST_FILE >> 30} GiB; split it into shards")
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=BytesIO(data)).read(LARGEST_FILE + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: damaged gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > LARGEST_FILE:
        raise InputError(f"{path}: over {LARGEST_FILE >> 30} GiB when unpacked; split it into shards")
    return data


def _unknown(source: Source) -> InputError:
    text = source.text.strip()
    named_json = ".json" in source.path.suffixes
    if not text:
        kind = InputError if named_json else UnknownFormatError
        return kind(f"{source.path}: the file is empty; did the benchmark crash?")
    if source.json is None and (named_json or text.startswith("{")):
        try:
            json.loads(source.text)
        except json.JSONDecodeError as error:
            cut = error.pos >= len(source.text.rstrip()) or error.msg.startswith("Unterminated")
            cause = "it stops short, as after a crashed run" if cut else error.msg
            kind = InputError if named_json or '"benchmarks"' in text else UnknownFormatError
            return kind(f"{source.path}, line {error.lineno}: not valid JSON: {cause}")
    names = ", ".join(each.name for each in _candidates(()))
    return UnknownFormatError(f"{source.path}: not benchmark results in a known format ({names})")
