"""The result of `ab`: a comparison, and how the measuring ended."""

from trueup.report.compare import checks as checks
from trueup.report.compare import laid_out
from trueup.report.document import Block, Code, Document, line
from trueup.report.numbers import counted, duration
from trueup.timing.comparison import Turns

_ENDINGS = {
    "settled": "nothing was left to settle",
    "budget": "the budget was spent",
    "runs": "the most runs allowed were made",
    "failure": "the new command failed",
}


def document(result: Turns) -> Document:
    flag = "--max-runs" if result.stopped == "runs" else "--budget"
    advice = [line(f"To settle them, run again with a larger {flag}, or with --only and their names.")]
    effort = f"{counted(result.rounds, 'round')} in {duration(result.seconds)}"
    closing: list[Block] = [line(f"Stopped after {effort}: {_ENDINGS[result.stopped]} (seed {result.seed}).")]
    if result.output:
        closing.append(Code(result.output))
    return laid_out(result, advice, closing)
