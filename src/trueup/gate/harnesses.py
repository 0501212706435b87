"""What `ab` knows about each harness: how to get results out of it, and how to run only some benchmarks."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, field


class Extra(Struct, frozen=True):
    """What to add to a command. `{out}` stands for the results file."""

    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)

    def __add__(self, other: "Extra") -> "Extra":
        keys = {*self.environment, *other.environment}
        joined = {
            key: f"{self.environment.get(key, '')} {other.environment.get(key, '')}".strip() for key in keys
        }
        return Extra([*self.arguments, *other.arguments], joined)


class Harness(Struct, frozen=True):
    format: str
    only: Callable[[Sequence[str], Sequence[str], str], Extra]  # given wanted names, the others, the command
    example: str
    table: str | None = None  # a sign of the table that it prints when not asked for a file
    to_file: Extra = Extra()


def _literal(name: str) -> str:
    # `re.escape` also escapes characters for which POSIX and Go refuse an escape.
    return re.sub(r"[\\^$.|?*+()\[{]", r"\\\g<0>", name)


def _exactly(wanted: Sequence[str]) -> str:
    return f"^({'|'.join(map(_literal, wanted))})$"


def _google(wanted: Sequence[str], others: Sequence[str], command: str) -> Extra:
    pattern = _exactly(wanted)  # the variable reaches through wrappers; the flag beats the user's own
    return Extra([f"--benchmark_filter={pattern}"], {"BENCHMARK_FILTER": pattern})


def _pytest(wanted: Sequence[str], others: Sequence[str], command: str) -> Extra:
    # pytest deselects by prefix, so a name that starts a wanted one has to stay.
    dropped = [f"--deselect={name}" for name in others if not any(each.startswith(name) for each in wanted)]
    return Extra(environment={"PYTEST_ADDOPTS": shlex.join(dropped)})


def _nvbench(wanted: Sequence[str], others: Sequence[str], command: str) -> Extra:
    if re.search(r"\s(-b|--benchmark)\s", command):  # more of these would add to the user's choice
        return Extra()
    return Extra([word for name in wanted for word in ("--benchmark", name)])


def _go(wanted: Sequence[str], others: Sequence[str], command: str) -> Extra:
    # Go matches each part of a name by itself, and without the GOMAXPROCS at the end.
    paths = [re.sub(r"-\d+$", "", name).split("/") for name in wanted]
    patterns = [
        "/".join(f"^{_literal(part)}" + "$" * (at < len(parts)) for at, part in enumerate(parts, 1))
        for parts in paths
    ]
    return Extra(["-test.bench=" + "|".join(pattern + r"(-\d+)?$" for pattern in patterns)])


HARNESSES = (
    Harness(
        "Google Benchmark",
        _google,
        "{side}/bench",
        table=r"^Benchmark +Time +CPU +Iterations|^name,iterations,real_time|^ +.library_build_type",
        to_file=Extra(environment={"BENCHMARK_OUT": "{out}", "BENCHMARK_OUT_FORMAT": "json"}),
    ),
    Harness(
        "pytest-benchmark",
        _pytest,
        "cd {side} && pytest",
        table=r"- benchmark.*: \d+ tests? -",
        to_file=Extra(environment={"PYTEST_ADDOPTS": "--benchmark-json={out}"}),
    ),
    Harness(
        "NVBench", _nvbench, "{side}/bench", table=r"^# Benchmark Results", to_file=Extra(["--json", "{out}"])
    ),
    Harness("Go", _go, "cd {side} && go test -run=NONE -bench=."),
)


def of_format(formats: Sequence[str]) -> Harness | None:
    return next((harness for harness in HARNESSES if list(formats) == [harness.format]), None)


def of_table(output: str) -> Harness | None:
    return next(
        (each for each in HARNESSES if each.table and re.search(each.table, output, re.MULTILINE)), None
    )


def example_command(formats: Sequence[str], suspects: Sequence[str]) -> str:
    """An `ab` command for these suspects, with BASE and NEW for the places of the two builds."""
    harness = of_format(["NVBench"] if "CCCL" in formats else formats)
    template = harness.example if harness else "{side}/bench {{out}}"
    commands = [template.format(side=side) for side in ("BASE", "NEW")]
    pattern = _exactly(suspects)
    narrow = ["--only", pattern] if "Google Benchmark" in formats and len(pattern) < 300 else []
    return shlex.join(["trueup", "ab", *commands, *narrow])
