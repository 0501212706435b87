"""The pytest plugin. Every pytest run loads it, so it imports the rest of trueup only when a test uses it."""

import re
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

import trueup

if TYPE_CHECKING:
    from trueup.result import Result

_REWRITTEN = "@py_assert"  # where pytest keeps the values within an `assert`


@pytest.fixture
def trueup_run(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """`trueup.run`, failing the test unless the candidate is right and no slower. Returns the result."""

    def run(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        result = trueup.run(*arguments, **options)
        if not result.passed:
            raise AssertionError(trueup.testing.failure_text(result))
        return result

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> None:
    """Adds a result's report to the failure of an `assert` on it."""
    if call.excinfo and call.excinfo.errisinstance(AssertionError) and "trueup.result" in sys.modules:
        for result in _asserted_results(call.excinfo):
            call.excinfo.value.add_note(f"\n{str(result).rstrip()}")


def _asserted_results(failure: pytest.ExceptionInfo[BaseException]) -> Iterator["Result"]:
    from trueup.result import Result

    entry = failure.traceback[-1]
    results = {name: value for name, value in entry.locals.items() if issubclass(type(value), Result)}
    if results and entry.frame.code.fullsource is not None:
        statement = str(entry.statement)
        if "assert" in statement and not statement.lstrip().startswith("raise"):
            words = re.findall(r"\w+", statement)
            used = (value for name, value in results.items() if name in words or name.startswith(_REWRITTEN))
            yield from {id(result): result for result in used}.values()
