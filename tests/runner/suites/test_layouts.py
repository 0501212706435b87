"""KernelBench and GraphNet layouts. The problems here are our own, in their formats."""

import json
import shlex
from pathlib import Path

import pytest
import torch

import trueup
from trueup.errors import InputError
from trueup.runner import discovery
from trueup.runner.layouts import graphnet

PROBLEM = """\
import torch
import torch.nn as nn

class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, 8)

    def forward(self, x, scale):
        return self.linear(x).relu() * scale

width = 16

def get_inputs():
    return [torch.randn(4, width), 2.0]

def get_init_inputs():
    return [width]
"""
KERNEL = """\
torch.randn(5)  # drawing while loading must not move the weights

class ModelNew(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.own = nn.Linear(width, 8)

    def forward(self, x, scale):
        assert not torch.is_grad_enabled()
        return {}
"""
RIGHT, WRONG = KERNEL.format("self.own(x).clamp(min=0) * scale"), KERNEL.format("self.own(x) * scale")
GRAPH = """\
import torch
from torch import device

class GraphModule(torch.nn.Module):
    def forward(self, table, s0: torch.SymInt, ids):
        steps = torch.arange(4, device=device(
            type="cuda", index=0
        ))
        return (table[ids] + steps.to("cuda:0"), ids)
"""
META = """\
class Program_weight_tensor_meta_ids:
    name = "ids"; shape = [6]; dtype = "torch.int64"; device = "cuda:0"; mean = None; std = None
    min_val = 0; max_val = 9

class Program_weight_tensor_meta_s0:
    name = "s0"; shape = []; dtype = "torch.int64"; device = "cpu"; mean = None; std = None; data = [4]

class Program_weight_tensor_meta_table:
    name = "table"; shape = [10, 4]; dtype = "torch.float32"; device = "cuda:0"; mean = 0.1; std = 1.0
    data = None
"""


def write(project, files):
    for name, text in files.items():
        project.write(name, text, header="")


def sample(folder, framework="torch", **labels):
    return {
        f"{folder}/model.py": GRAPH,
        f"{folder}/weight_meta.py": META,
        f"{folder}/input_meta.py": "",
        f"{folder}/graph_net.json": json.dumps({"framework": framework, **labels}),
    }


def chosen(paths, *candidates):
    selection = discovery.select([Path(path) for path in paths], candidates)
    return {
        entry.problem.name: [
            one.target and str(one.target.path.relative_to(Path.cwd())) for one in entry.candidates
        ]
        for entry in selection.entries
    }


def test_generated_kernels_and_graphs_run_unmodified_and_feed_score(project):
    kernel = "runs/level_1_problem_{}_sample_{}_kernel.py".format
    write(
        project, {f"all/level1/{name}.py": PROBLEM for name in ("1_Dense", "2_Dense", "3_Dense", "10_None")}
    )
    write(project, {kernel(1, 0): RIGHT, kernel(2, 0): WRONG, kernel(2, 1): RIGHT, kernel(3, 0): "class ("})
    write(project, sample("all/graphs/lookup"))
    write(
        project, {"runs/lookup.py": "import torch\ncandidate = lambda t, s, i: (t[i] + torch.arange(s), i)"}
    )
    cases = project.run("all", "--candidate", "runs", "--draws", "1", "--no-timing")
    assert [(case["name"], case["sample_id"], case["status"]) for case in cases] == [
        ("graphs/lookup", None, "correct"),
        ("level1/10_None", None, "missing"),
        ("level1/1_Dense", 0, "correct"),
        ("level1/2_Dense", 0, "accuracy"),
        ("level1/2_Dense", 1, "correct"),
        ("level1/3_Dense", 0, "compile_fail"),
    ]
    assert project.status == 1
    assert cases[0]["precise"]
    assert cases[2]["precise"]
    Path("out.json").write_text(project.out)
    suite = trueup.score("out.json").suites[0]
    assert (suite.samples, suite.correct) == (5, 2)

    [again] = project.run(*shlex.split(cases[3]["replay"])[2:])
    assert again["outputs"][0]["worst"] == cases[3]["outputs"][0]["worst"]


def test_candidates_pair_by_level_and_number_or_by_name(project):
    write(project, {f"kb/level{level}/{name}.py": PROBLEM for level in (1, 2) for name in ("1_A", "2_B")})
    kernels = [
        "level_1_problem_1_sample_0_kernel.py",
        "level_2_problem_1_sample_0_kernel.py",
        "level2/2_B.py",
    ]
    write(project, {f"kb/mine/{name}": PROBLEM + RIGHT for name in kernels})
    assert chosen(["kb"], "kb/mine") == {
        "level1/1_A": [f"kb/mine/{kernels[0]}"],
        "level1/2_B": [None],
        "level2/1_A": [f"kb/mine/{kernels[1]}"],
        "level2/2_B": [f"kb/mine/{kernels[2]}"],
    }
    write(project, {"loose/1_A.py": PROBLEM, "other/unrelated.py": RIGHT})
    with pytest.raises(InputError, match=r"both .* could be the candidate for loose/1_A\.py"):
        chosen(["loose"], "kb/mine")
    with pytest.raises(InputError, match="other holds no candidate for any problem"):
        chosen(["loose"], "other")
    with pytest.raises(InputError, match="has no `ModelNew`; pass --candidate"):
        chosen(["loose"])
    with pytest.raises(InputError, match="not a Python file, a name, or a folder"):
        chosen(["loose"], "kb/mien/")


def test_a_case_file_that_also_holds_the_candidate_is_still_a_case(project):
    project.write("suite/a.py", "fast = reference")
    project.write("suite/b.py", "")
    assert chosen(["suite"], "suite/a.py:fast") == {"a": ["suite/a.py"], "b": ["suite/a.py"]}


def test_samples_are_found_by_folder_by_name_or_from_a_list(project):
    write(project, sample("g/a", model_name="net") | sample("g/b/subgraph_1") | sample("g/p", "paddle"))
    write(project, {"g/a/inner/case.py": "inputs = reference = 1", "mine.py": "candidate = len"})
    Path("g/list.txt").write_bytes(b"\xef\xbb\xbfb/subgraph_1/\r\n\r\n# not this one\r\ng/a\r\n")
    assert list(chosen(["g"], "mine.py")) == ["a", "b/subgraph_1"]
    assert list(chosen(["g/a", "g/b/subgraph_1"], "mine.py")) == ["net", "b/subgraph_1"]
    assert list(chosen(["g/list.txt"], "mine.py")) == ["b/subgraph_1", "g/a"]
    with pytest.raises(InputError, match="this sample is for paddle"):
        chosen(["g/p"], "mine.py")
    [entry] = discovery.select([Path("g/a")], ()).entries
    assert entry.task(entry.candidates[0], 0, 0).backend.label == "inductor"


def test_tensors_follow_graphnets_rules():
    def made(**fields):
        return graphnet.made(graphnet.Tensor("x", **{"shape": [4000]} | fields))

    with torch.random.fork_rng():
        torch.manual_seed(0)
        assert made(dtype="torch.int32", min_val=-1, max_val=1).unique().tolist() == [-1, 0, 1]
        assert made(shape=[2, 1], data=[1.5, 300]).tolist() == [[1.5], [300]]
        assert 0.45 < made(dtype="torch.bool").float().mean() < 0.55
        normal = made(mean=3.0, std=5.0)
        assert (normal.mean().item(), normal.std().item()) == pytest.approx((3, 1), abs=0.06)
        assert made(mean=None, std=None).std().item() == pytest.approx(0.02, rel=0.06)
        assert made(min_val=0).min() == 0
        assert made(mean=1e4, dtype="torch.float16").unique().tolist() == [100]
        assert made(mean=float("inf")).abs().max() < 0.1
