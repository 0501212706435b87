"""The flags of `trueup run` that choose among a suite's cases, keep their results, and say where they run."""

import argparse
import re
from pathlib import Path

from trueup import environment
from trueup.errors import InputError
from trueup.runner.batch import Keeping
from trueup.runner.discovery import Shard
from trueup.runner.executors.here import Here
from trueup.runner.executors.jobs import Executor, Report, Setup, Show
from trueup.runner.needs import Needs
from trueup.runner.store import DEFAULT_FOLDER, Store

_CLUSTER_PATIENCE = 120.0  # seconds without any worker


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("suites").add_argument
    add("-k", dest="keywords", metavar="WORDS", help="run the cases whose names match, as 'conv and not 3d'")
    add("--shard", metavar="I/N", help="run part I of N, counting from 1; `trueup score` merges the parts")
    add("--resume", action="store_true", help="keep the stored cases whose code and settings are unchanged")
    add("--store", type=Path, metavar="DIR", help=f"where finished cases are kept (default {DEFAULT_FOLDER})")
    add("--devices", metavar="LIST", help="GPUs to spread the cases over, such as 0,1; or cpu")
    add("--jobs", type=int, metavar="N", help="check N cases at once on each device; timing still runs alone")
    add("--cluster", metavar="ADDRESS", help="run on the workers of this Dask scheduler")


def refuse_clashes(arguments: argparse.Namespace) -> None:
    given = {
        name.replace("_", "-")
        for name, value in vars(arguments).items()
        if value is not None and value is not False
    }
    for first, second, advice in (
        ("in-process", "devices", "it starts no workers"),
        ("in-process", "jobs", "it starts no workers"),
        ("in-process", "cluster", "it starts no workers"),
        ("cluster", "devices", "start a Dask worker for each GPU, with its own CUDA_VISIBLE_DEVICES"),
        ("cluster", "jobs", "start several Dask workers on a device"),
        ("cluster", "save-failures", "add it to the replay command of a failure"),
    ):
        if {first, second} <= given:
            raise InputError(f"--{first} cannot be used with --{second}: {advice}")


def shard(arguments: argparse.Namespace) -> Shard | None:
    if arguments.shard is None:
        return None
    numbers = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", arguments.shard)
    if not (numbers and 1 <= int(numbers[1]) <= int(numbers[2])):
        raise InputError(f"--shard {arguments.shard}: expected I/N with I from 1 to N, such as 1/4")
    return Shard(int(numbers[1]), int(numbers[2]))


def keeping(arguments: argparse.Namespace, needs: Needs, notes: list[str]) -> Keeping | None:
    folder = arguments.store or DEFAULT_FOLDER
    where = "a cluster" if arguments.cluster else environment.describe()["cpu"]
    where += ", in process" * arguments.in_process
    try:
        return Keeping(Store(folder), needs, arguments.resume, where)
    except OSError as error:
        trouble = (
            f"finished cases cannot be stored in {folder} ({error.strerror}); choose a folder with --store"
        )
    if arguments.resume or arguments.store:
        raise InputError(trouble)
    notes.append(trouble)
    return None


def executor(
    arguments: argparse.Namespace, setup: Setup, needs: Needs, report: Report, show: Show
) -> Executor:
    if arguments.cluster is None and arguments.devices is None and arguments.jobs in (None, 1):
        debugging = arguments.in_process  # progress would draw over a debugger's prompt
        return Here(setup.suite(None if debugging else report, show, in_process=debugging), setup.libraries)

    from trueup.arrays.judge import check_options
    from trueup.runner.executors import cluster, lanes, pool

    check_options(**setup.standard)
    places: pool.Places
    if arguments.cluster is not None:
        places = cluster.Cluster(setup, arguments.cluster, needs)
    else:
        devices = [] if arguments.devices is None else lanes.parse_devices(arguments.devices)
        places = lanes.LocalLanes(setup, devices, 1 if arguments.jobs is None else arguments.jobs)
    return pool.Pool(places, report, show, _CLUSTER_PATIENCE)
