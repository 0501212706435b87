"""Cases that say when and where they run."""

import json
import time

QUICK = ("--no-timing", "--no-precise", "--draws", "1")


def logging_candidate(log, ending="return x + x", hold="/nonexistent", pause=0):
    """It logs each call's start, and does not return while `hold` exists."""
    return f"""
import json, pathlib
def candidate(x):
    facts = dict(
        name=pathlib.Path(__file__).stem, file=__file__, pid=os.getpid(), at=time.monotonic(),
        cores=sorted(os.sched_getaffinity(0)), device=os.environ.get("CUDA_VISIBLE_DEVICES"),
        worker=os.environ.get("WORKER"), timed=os.path.samefile("/proc/self/fd/1", os.devnull),
    )
    with open({str(log)!r}, "a") as log:
        log.write(json.dumps(facts) + "\\n")
    while os.path.exists({str(hold)!r}):
        time.sleep(0.01)
    time.sleep({pause})
    {ending}
"""


def calls(log):
    text = log.read_text() if log.exists() else ""
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def timed_alone(log):
    """Whether no other case was called between any case's first and last timed calls."""
    every = calls(log)
    for name in {call["name"] for call in every}:
        times = [call["at"] for call in every if call["name"] == name and call["timed"]]
        if any(call["name"] != name and min(times) < call["at"] < max(times) for call in every):
            return False
    return True
