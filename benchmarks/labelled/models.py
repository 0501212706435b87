"""Outputs and gradients of small models. A planted bug is labelled only on outputs that it reaches."""

from functools import partial

import torch
from torch.nn import functional as F

from ._parts import causal, fp8_scaled, fused, mm, softmax_steps, tf32, tiled_mm, wide
from ._task import BF16, F16, F32, Task, only, task
from .norms import by_moments, layer_norm_steps


def trained(forward, gradients, **options):
    """Run `forward` and its backward pass. The last input is the gradient of the output."""

    def run(*inputs):
        leaves = [x.clone().requires_grad_() for x in inputs[:-1]]
        output = forward(*leaves, **options)
        found = torch.autograd.grad(output, [leaves[index] for index in gradients.values()], inputs[-1])
        return {"output": output, **dict(zip(gradients, found, strict=True))}

    return run


def with_gradient_of(value, stand_in):
    return value.detach() + (stand_in - stand_in.detach())


def tf32_mm(a, b):
    return with_gradient_of(tf32(a.detach()), a) @ with_gradient_of(tf32(b.detach()), b)


def _weights(d, *shapes):
    return [d.normal(*shape, scale=shape[0] ** -0.5) for shape in shapes]


def _mlp(x, w1, bias, w2, w3, product=mm, activation=F.gelu):
    return product(activation(product(activation(product(x, w1) + bias), w2)), w3)


@task()
def mlp(d):
    batch, width, hidden = d.size(32, 128), d.size(48, 128), d.size(128, 256)
    w1, w2, w3 = _weights(d, (width, hidden), (hidden, hidden), (hidden, 10))
    gradients = {"d_w1": 1, "d_bias": 2}
    model = partial(trained, _mlp, gradients)
    return Task(
        (
            d.normal(batch, width),
            w1,
            d.normal(hidden, scale=0.1),
            w2,
            w3,
            d.normal(batch, 10, scale=1 / batch),
        ),
        model(),
        right={
            "tiled_with_gelu_in_steps": model(
                product=tiled_mm, activation=lambda x: 0.5 * x * (1 + torch.erf(x * 0.5**0.5))
            )
        },
        wrong={
            "gelu_slope_incomplete": only(
                model(
                    activation=lambda x: with_gradient_of(
                        F.gelu(x), x * torch.special.ndtr(wide(x.detach())).to(x.dtype)
                    )
                ),
                outputs=("d_w1", "d_bias"),
            ),
            "tf32": only(model(product=tf32_mm), F32),
        },
    )


def _block(x, w_qkv, w_out, w_up, w_down, product=mm, norm=None, softmax=None, diagonal=0, store=None):
    norm = norm or (lambda x: F.layer_norm(x, x.shape[-1:]))
    softmax = softmax or (lambda x: x.softmax(-1))
    q, k, v = product(norm(x), w_qkv).unflatten(-1, (3, 4, -1)).permute(2, 0, 3, 1, 4)
    scores = (product(q, k.mT) * q.shape[-1] ** -0.5).masked_fill(causal(x.shape[1], diagonal), -torch.inf)
    x = x + product(product(softmax(scores), v).transpose(1, 2).flatten(2), w_out)
    if store:
        w_up, w_down = store(w_up), store(w_down)
    return x + product(F.gelu(product(norm(x), w_up)), w_down)


@task()
def transformer_block(d):
    shape = 2, d.size(32, 96), 32 * d.size(2, 4)
    width, gradients = shape[-1], {"d_x": 0, "d_qkv": 1}
    weights = _weights(d, (width, 3 * width), (width, width), (width, 4 * width), (4 * width, width))
    model = partial(trained, _block, gradients)
    return Task(
        (d.normal(*shape), *weights, d.normal(*shape, scale=d.magnitude(0.01, 1))),
        model(),
        right={
            "float32_inside": trained(fused(_block), gradients, product=tiled_mm),
            "rounds_each_step": model(norm=layer_norm_steps, softmax=softmax_steps),
        },
        wrong={
            "mask_off_by_one": model(diagonal=1),
            "fp8_weights": only(model(store=fp8_scaled), outputs=("output", "d_qkv")),
        },
    )


def _conv_net(x, w1, w2, w3, norm=None, padding="constant", conv=None):
    norm = norm or fused(lambda x: F.batch_norm(x, None, None, training=True))
    for w in (w1, w2):
        x = F.silu(norm(fused(conv or F.conv2d)(F.pad(x, (1, 1, 1, 1), mode=padding), w)))
    return mm(x.mean((2, 3)), w3)


def _conv_by_channel_halves(x, w):
    return sum(F.conv2d(*half) for half in zip(x.chunk(2, 1), w.chunk(2, 1), strict=True))


@task()
def conv_net(d):
    batch, channels, side = d.size(4, 8), d.size(12, 24), d.size(10, 18)
    filters = d.normal(channels, 3, 3, 3, scale=0.2), d.normal(32, channels, 3, 3, scale=0.1)
    gradients = {"d_w1": 1, "d_w2": 2}
    return Task(
        (d.normal(batch, 3, side, side), *filters, *_weights(d, (32, 10)), d.normal(batch, 10)),
        trained(_conv_net, gradients),
        right={
            "float32_inside": trained(
                fused(_conv_net),
                gradients,
                conv=_conv_by_channel_halves,
                norm=partial(by_moments, dims=(0, 2, 3)),
            )
        },
        wrong={"edge_padding": trained(_conv_net, gradients, padding="replicate")},
    )


def _lstm(x, w_in, w_state, product=mm, carry=lambda cell, step: cell):
    state = cell = x.new_zeros(x.shape[1], w_state.shape[0])
    states = []
    for step, projected in enumerate(product(x, w_in)):
        enter, forget, leave, value = (projected + product(state, w_state)).chunk(4, -1)
        cell = forget.sigmoid() * carry(cell, step) + enter.sigmoid() * value.tanh()
        state = leave.sigmoid() * cell.tanh()
        states.append(state)
    return torch.stack(states)


@task()
def lstm(d):
    steps, batch, width = d.size(16, 40), d.size(4, 16), d.size(40, 80)
    gradients = {"d_state_weights": 2}
    model = partial(trained, _lstm, gradients)
    return Task(
        (
            d.normal(steps, batch, width),
            *_weights(d, *[(width, 4 * width)] * 2),
            d.normal(steps, batch, width),
        ),
        model(),
        right={"float32_inside": trained(fused(_lstm), gradients, product=tiled_mm)},
        wrong={
            "gradient_cut_between_chunks": only(
                model(carry=lambda cell, step: cell if step % 8 else cell.detach()),
                outputs=("d_state_weights",),
            ),
            "bfloat16_cell": only(model(carry=lambda cell, step: cell.to(BF16).to(cell.dtype)), F32),
            "fp8_cell": only(model(carry=lambda cell, step: fp8_scaled(cell) if step else cell), F16),
        },
    )
