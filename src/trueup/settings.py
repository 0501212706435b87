"""Project settings: `trueup.toml`, or `[tool.trueup]` in `pyproject.toml`."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from trueup.errors import InputError, unknown

Section = TypeVar("Section")

SECTIONS = ("compare", "diff", "run", "score")


def section(name: str, shape: type[Section], path: Path | None = None) -> Section:
    """One table of the settings in `path`, or else of the nearest ones at or above the working folder."""
    path, tables = (path, _read(path) or {}) if path else _nearest()
    if strays := sorted(tables.keys() - SECTIONS):
        raise InputError(f"{path}: {unknown('section', strays[0], SECTIONS)}")
    try:
        return msgspec.convert(tables.get(name, {}), shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}, section [{name}]: {error}") from None


def _nearest() -> tuple[Path | None, dict[str, Any]]:
    for folder in (Path.cwd(), *Path.cwd().parents):
        for path in (folder / "trueup.toml", folder / "pyproject.toml"):
            if path.is_file() and (tables := _read(path)) is not None:
                return path, tables
    return None, {}


def _read(path: Path) -> dict[str, Any] | None:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the settings in {path}: {error}") from None
    return tables.get("tool", {}).get("trueup") if path.name == "pyproject.toml" else tables
