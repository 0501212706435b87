"""40 pytest-benchmark benchmarks of the standard library. ROUNDS plants slowdowns, as in planted.h."""

import collections
import hashlib
import json
import os
import pickle
import re
import zlib

import pytest

WORK = {
    "json": lambda words, text: json.loads(json.dumps(words)),
    "pickle": lambda words, text: pickle.loads(pickle.dumps(words)),
    "regex": lambda words, text: re.findall(r"\b\w*7\w*\b", text),
    "sorted": lambda words, text: sorted(words),
    "counter": lambda words, text: collections.Counter(words),
    "sha256": lambda words, text: hashlib.sha256(text.encode()).digest(),
    "zlib": lambda words, text: zlib.compress(text.encode(), 1),
    "split": lambda words, text: text.upper().split(),
    "lengths": lambda words, text: {word: len(word) for word in words},
    "parse": lambda words, text: sum(int(word, 16) for word in words),
}
CASES = [(name, size) for name in WORK for size in (10, 50, 200, 800)]


@pytest.mark.parametrize(("name", "size"), CASES)
def test_work(benchmark, name, size):
    planted = CASES.index((name, size)) % 8 == 3
    rounds = int(os.environ.get("ROUNDS", 10)) if planted else 10
    words = [f"{index * 2654435761 % 2**32:x}" for index in range(size)]
    text, work = " ".join(words), WORK[name]

    def repeated():
        for _ in range(rounds):
            work(words, text)

    benchmark.extra_info["planted"] = planted
    benchmark(repeated)
