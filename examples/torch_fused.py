"""Causal attention in eager torch, against the fused kernel, in two sizes. Needs torch.

    trueup run examples/torch_fused.py

Each entry of `parameters` is a case of its own. torch is seeded too, so `inputs` needs no `rng`.
"""

import torch

parameters = [{"length": 256}, {"length": 509}]  # one size off every tile grid


def inputs(length):
    return {name: torch.randn(1, 4, length, 64) for name in ("query", "key", "value")}


def reference(query, key, value):
    scores = query @ key.transpose(-1, -2) / query.shape[-1] ** 0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(future, -torch.inf).softmax(-1) @ value


def candidate(query, key, value):
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
