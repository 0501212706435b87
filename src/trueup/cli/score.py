"""`trueup score`: the scores of whole suites."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from trueup import settings
from trueup.cli import output
from trueup.cli.values import share
from trueup.errors import InputError
from trueup.scores.records import ScoreResult
from trueup.scoring import CURVES, GATES, score

_FLAGS_ONLY = ("as_published", "baseline", "level", "failing", "failing_curve")


class ScoreSettings(Struct, forbid_unknown_fields=True):
    p: float | None = None
    b: float | None = None
    interpretation: str | dict[str, int | str] | None = None
    weights: str | dict[str, float] | None = None
    fast_p: list[float] | None = None
    k: list[int] | None = None
    margin: float | None = None
    min_score: float | None = None
    fail_on: list[str] | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  trueup score inductor.log --plots plots/
  trueup score before.log after.log --fail-on regressed
  trueup score eval_results.json --baseline baseline_time_torch.json --level 1
  trueup score shard-*.json --min-score 0.9"""
    parser.add_argument(
        "results",
        nargs="+",
        help="GraphNet or PassNet logs, KernelBench results, the JSON of `trueup run`, or folders of them",
    )

    add = parser.add_argument_group("the score").add_argument
    add("-p", "--negative-speedup-penalty", dest="p", type=float, help="a slowdown s counts as s^(P+1) (0)")
    add("-b", "--fpdb", dest="b", type=float, help="what a failure scores (0.1)")
    add(
        "--interpretation",
        "--positive-tolerance-interpretation",
        type=_name_or_table,
        metavar="NAME",
        help="what positive t forgives: default, mismatch_extended, or a table: accuracy=1,compile_fail=3",
    )
    add(
        "--weights",
        type=_name_or_table,
        metavar="NAME",
        help="of each ES(t) in the aggregate: passnet (the default), graphnet, or as in --weights=-5=2,1=1",
    )
    add("--fast-p", type=_list_of(float), metavar="P,...", help="thresholds of fast_p (0,0.5,0.8,1,1.5,2)")
    add("--k", type=_list_of(int), metavar="K,...", help="the k of pass@k (default: as the tries allow)")
    add("--as-published", action="store_true", help="read logs as upstream does, to reproduce a paper")

    add = parser.add_argument_group("KernelBench").add_argument
    add("--baseline", metavar="FILE", help="the reference's timings")
    add("--level", type=int, help="the level of the results (default: from their name or folder)")

    add = parser.add_argument_group("gates (with none, the exit status is 0 once all is scored)").add_argument
    add("--min-score", type=float, metavar="SCORE", help="exit with 1 if a suite's aggregate is lower")
    add(
        "--fail-on",
        type=_list_of(str),
        action="extend",
        metavar="OUTCOMES",
        help=f"exit with 1 on any of: {', '.join(GATES)}",
    )
    add("--margin", type=share, help="the smallest difference that matters, as 0.02 or 2%% (the default)")

    add = parser.add_argument_group("lists and plots").add_argument
    add("--failing", type=int, metavar="T", help="list every case that fails at level T, from -10 to 5")
    add("--failing-curve", choices=CURVES, help="S also lists the failures that ES forgives (ES)")
    add("--plots", type=Path, metavar="FOLDER", help="draw S(t), ES(t) and the spread of speed-ups")
    add("--plot-format", choices=("png", "svg"), default="png", help="(png)")
    add("--passnet-result", type=Path, metavar="PATH", help='write {"id": ID, "score": the aggregate}')
    add("--passnet-id", type=int, default=0, metavar="ID", help="(0)")
    output.add_flags(parser)


def execute(arguments: argparse.Namespace) -> int:
    destinations = output.destinations(arguments)
    saved = structs.asdict(settings.section("score", ScoreSettings, arguments.settings))
    flags = {name: getattr(arguments, name) for name in (*saved, *_FLAGS_ONLY)}
    result = score(arguments.results, **(_given(saved) | _given(flags)))
    try:
        if arguments.plots:
            from trueup.report import plots

            plots.save(result, arguments.plots, arguments.plot_format)
        if arguments.passnet_result:
            _write_passnet_result(result, arguments.passnet_result, arguments.passnet_id)
    finally:
        status = output.deliver(result, destinations)
    return status


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _write_passnet_result(result: ScoreResult, path: Path, identifier: int) -> None:
    if len(result.suites) > 1:
        raise InputError(f"--passnet-result holds one score, but there are {len(result.suites)} suites")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"id": identifier, "score": result.suites[0].aggregate}) + "\n")


def _name_or_table(text: str) -> str | dict[str, str]:
    if "=" not in text:
        return text
    entries = (entry.partition("=") for entry in text.split(",") if entry.strip())
    return {key.strip(): value.strip() for key, _, value in entries}


def _list_of(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated(text: str) -> list[Any]:
        return [kind(word) for word in text.replace(",", " ").split()]

    return comma_separated
