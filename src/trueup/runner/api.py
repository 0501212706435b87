"""`trueup.run`: the whole job, for callables."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from trueup.errors import InputError
from trueup.runner import backends, cases, libraries, shipping
from trueup.runner.cases import Case
from trueup.runner.options import RunOptions
from trueup.runner.records import RunResult
from trueup.runner.sources import Code, LiveSource, Source, described, parameter_sets
from trueup.runner.suite import Progress, Suite
from trueup.runner.worker.session import Task


def run(
    reference: Callable[..., Any],
    candidate: Callable[..., Any] | None = None,
    inputs: Any = (),
    *,
    backend: str | Callable[..., Any] | None = None,
    backward: bool = False,
    parameters: Sequence[Mapping[str, Any]] | None = None,
    check: Callable[[Any, Any, Any], Any] | None = None,
    name: str | None = None,
    in_process: bool = False,
    save_failures: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> RunResult:
    """Run both sides, and judge whether the candidate is right and whether it is faster.

    `inputs` is a function that makes the arguments, given a seeded NumPy generator if it takes `rng`,
    and each of `parameters` by keyword. It may also be the arguments themselves. A tuple or list is
    passed by position, a dict by keyword, and anything else as the only argument.

    `backend` makes the candidate by compiling the reference: a name such as "inductor", or a function
    from the reference (and example inputs) to the candidate. `backward` also judges gradients.

    `check(inputs, reference_output, candidate_output)` replaces the comparison of outputs.

    `options` are `timeout`, `budget`, `margin`, `seed`, `draws`, `precise` and `fail_on`, as on the
    command line, and those of `trueup.diff`, such as `standard`, `rtol`, `atol` and `precision`.
    """
    if (candidate is None) == (backend is None):
        raise InputError("give either a candidate or a backend; with a backend, pass `inputs` by keyword")
    choice, own_backend = _chosen(backend, backward)
    candidate = reference if candidate is None else candidate
    for role, value in (("reference", reference), ("candidate", candidate), ("check", check or len)):
        if not callable(value):
            raise InputError(
                f"the {role} must be callable, not a {type(value).__name__}; for arrays, use diff"
            )
    own = RunOptions(**{key: options.pop(key) for key in RunOptions.__struct_fields__ if key in options})
    sets = [described(one) for one in parameter_sets(parameters)]
    if parameters and not callable(inputs):
        raise InputError("`parameters` are passed to `inputs`, which must then be a function")

    sides = Code(reference, inputs, check, parameters), Code(candidate, inputs, check, parameters)
    if own_backend:
        sides = (Code(reference, inputs, check, parameters, own_backend),) * 2
    folder = None if save_failures is None else Path(save_failures)
    new_suite = partial(Suite, own, options, save_failures=folder, progress=progress)

    def cases_from(source: Source) -> list[Case]:
        return [
            Case(
                name=label,
                parameters=sets[position],
                candidate=choice.label if choice else _name_of(candidate),
                task=Task(source, position, own.seed, choice, backward),
                variables=libraries.startup_variables(),
                replay=f"trueup.run(..., seed={own.seed})",
            )
            for position, label in enumerate(cases.names(name or _name_of(reference), sets))
        ]

    notes = []
    if not in_process:
        try:
            source, suite = shipping.ship(sides), new_suite()
            with suite.started(
                shipping.libraries_in(source) + (choice.libraries if choice else [])
            ) as workers:
                shipping.confirm_arrival(source, workers)
                return suite.run(cases_from(source))
        except shipping.UnshippableError as error:
            notes.append(
                f"the callables cannot be sent to another process ({error}); a case file avoids that"
            )
    suite = new_suite(in_process=True)
    suite.notes += notes
    with suite.started([]):
        return suite.run(cases_from(LiveSource(sides)))


def _chosen(backend: Any, backward: bool) -> tuple[backends.Choice | None, Callable[..., Any] | None]:
    """The backend, and the function if it is the caller's own."""
    if callable(backend):
        return backends.Choice(_name_of(backend)), backend
    if not isinstance(backend, str | None):
        raise InputError(f"the backend must be a name or a function, not a {type(backend).__name__}")
    return None if backend is None else backends.choose(backend, backward), None


def _name_of(function: Any) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")
