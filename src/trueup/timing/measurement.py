"""The one model behind every benchmark format."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from trueup.timing.outcome import Outcome
from trueup.timing.units import TIME, Metric

Samples = NDArray[np.floating[Any]]

NO_SAMPLES: Samples = np.empty(0)


class Summary(Struct, frozen=True, gc=False):
    """What a file states about a run. NaN stands for what it leaves out."""

    count: float = nan
    mean: float = nan
    median: float = nan
    stddev: float = nan
    minimum: float = nan
    maximum: float = nan
    q1: float = nan
    q3: float = nan

    def scaled(self, by: float) -> "Summary":
        values = {name: getattr(self, name) * by for name in self.__struct_fields__ if name != "count"}
        return Summary(count=self.count, **values)


class Run(Struct, frozen=True, eq=False, gc=False):
    """One process's worth of samples, or its summary where the samples were not kept."""

    samples: Samples = NO_SAMPLES
    stated: Summary | None = None
    clocks: Samples = NO_SAMPLES  # the GPU's clock in Hz at each sample
    mean_clock: float = nan
    waiting: tuple[float, float] | None = None  # elapsed time over CPU time: of the minima, and of the means

    def scaled(self, by: float) -> "Run":
        return replace(self, samples=self.samples * by, stated=self.stated and self.stated.scaled(by))


def sampled(values: ArrayLike, scale: float = 1.0) -> Run:
    samples = np.array(values, dtype=float, ndmin=1)
    if samples.ndim > 1:
        raise ValueError("samples must be a flat list of numbers")
    return Run(samples if scale == 1 else samples * scale)


class Measurement(Struct, frozen=True, eq=False, gc=False):
    """One metric of one benchmark, over all the runs of a side."""

    name: str
    runs: Sequence[Run] = ()
    metric: Metric = TIME
    parameters: Mapping[str, Any] = field(default_factory=dict)
    state: Outcome | None = None  # FAILED or SKIPPED
    message: str = ""
    id: str = ""  # the harness's own identity, where name and parameters are not it
    alias: str = ""  # identity without the file's name, tried when nothing else matches
    family: str = ""  # the name without its parameters, where the name spells them out
    version: str = ""  # of the benchmark's own code
    single_calls: bool = False  # a sample is one call, not an average over many
    sittings: int = 1  # runs made back to back share the state of the machine, and count as one sitting

    @property
    def series(self) -> str:
        """The identity: equal on the two sides of a comparison, and from commit to commit."""
        return self.id or series_of(self.name, self.parameters, self.metric)


def series_of(name: str, parameters: Mapping[str, Any], metric: Metric) -> str:
    if parameters:
        name = f"{name}[{','.join([f'{key}={parameters[key]}' for key in sorted(parameters)])}]"
    return name if metric.name == "time" else f"{name} [{metric.name}]"


class Results(Struct, frozen=True, eq=False):
    """What one file holds, or one whole side."""

    measurements: Sequence[Measurement]
    environment: Mapping[str, str] = field(default_factory=dict)  # cpu, gpu, toolkit and the like
    commit: str | None = None
    notes: Sequence[str] = ()
    formats: Sequence[str] = ()
    paths: Sequence[str] = ()
