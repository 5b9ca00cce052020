"""Layers and losses, each as a function and as a module."""

from npseq import Tensor, nn
from npseq.nn import functional as F
from npseq.testing.draw import Draw
from npseq.testing.registry import Case, register


@register("linear", "Linear")
def _linear(draw: Draw, name: str) -> Case:
    n, m = draw.size(name == "linear"), draw.size(name == "linear")
    x = draw.tensor((*draw.shape(0, 2), n))
    if name == "Linear":
        return Case(draw.module(nn.Linear(n, m, draw.flag())), x)
    return Case(F.linear, x, draw.tensor((m, n)), draw.maybe((m,)))


@register("Sequential")
def _sequential(draw: Draw, name: str) -> Case:
    n = draw.size(False)
    first = nn.Linear(n, n)
    layers = first, nn.Tanh(), nn.Dropout(draw.dropout()), draw.choice(nn.Linear(n, 2), first)
    return Case(draw.module(nn.Sequential(*layers)), draw.tensor((draw.size(), n)))


@register("embedding", "Embedding")
def _embedding(draw: Draw, name: str) -> Case:
    """The padding row is left untrained on purpose, so what is read from it is masked."""
    n, width = draw.size(False), draw.size(False)
    ids, padding = draw.ids(draw.shape(), n), draw.choice(None, 0, n - 1)
    is_padding = (ids == (-1 if padding is None else padding)).unsqueeze(-1)

    def look_up(ids: Tensor, table: nn.Embedding | Tensor) -> Tensor:
        y = F.embedding(ids, table, padding) if isinstance(table, Tensor) else table(ids)
        return y.masked_fill(is_padding, 0)

    if name == "Embedding":
        return Case(look_up, ids, draw.module(nn.Embedding(n, width, padding)))
    return Case(look_up, ids, draw.tensor((n, width)))


@register("layer_norm", "LayerNorm")
def _layer_norm(draw: Draw, name: str) -> Case:
    features, eps = draw.shape(1, 2, empty=False), draw.choice(1e-5, 0.1)
    x = draw.tensor(draw.shape(0, 2) + features)
    if name == "LayerNorm":
        return Case(draw.module(nn.LayerNorm(features, eps, draw.flag(), draw.flag())), x)
    return Case(F.layer_norm, x, features, draw.maybe(features), draw.maybe(features), eps)


@register("rms_norm", "RMSNorm")
def _rms_norm(draw: Draw, name: str) -> Case:
    features, eps = draw.shape(1, 2, empty=False), draw.choice(1e-5, 0.1)
    x = draw.tensor(draw.shape(0, 2) + features)
    if name == "RMSNorm":
        return Case(draw.module(nn.RMSNorm(features, eps, draw.flag())), x)
    return Case(F.rms_norm, x, features, draw.maybe(features), eps)


@register("batch_norm", "BatchNorm1d")
def _batch_norm(draw: Draw, name: str) -> Case:
    """Training changes the running statistics, so only evaluation is given any."""
    channels, eps = (draw.size(False),), draw.choice(1e-3, 0.1)
    x = draw.tensor((draw.integer(2, 5), *channels, *draw.shape(0, 1, empty=False)))
    if name == "BatchNorm1d":
        layer = nn.BatchNorm1d(*channels, eps, affine=draw.flag(), track_running_stats=False)
        return Case(draw.module(layer), x)
    training = not draw.rarely()
    mean, var = (None, None) if training else (draw.constant(channels, 0.2, 2) for _ in "mv")
    return Case(
        F.batch_norm, x, mean, var, draw.maybe(channels), draw.maybe(channels), training, eps=eps
    )


def _windows(draw: Draw, name: str) -> tuple[tuple[int, ...], ...]:
    """A kernel, a stride and a dilation, and an input size that they fit."""
    axes = range(int(name[-2]))
    kernel, stride, dilation = (tuple(draw.integer(1, top) for _ in axes) for top in (3, 3, 2))
    size = tuple(d * (k - 1) + 1 + draw.integer(0, 4) for k, d in zip(kernel, dilation))
    return kernel, stride, dilation, size


@register("conv1d", "conv2d", "Conv1d", "Conv2d")
def _convolution(draw: Draw, name: str) -> Case:
    kernel, stride, dilation, size = _windows(draw, name)
    padding = draw.choice(tuple(draw.integer(0, 2) for _ in kernel), "valid", "same")
    options = {
        "stride": 1 if padding == "same" else stride,
        "padding": padding,
        "dilation": dilation,
    }
    options["groups"] = groups = draw.choice(1, 1, 2, 3)
    channels, filters = (
        draw.size(False) if groups == 1 else groups * draw.integer(1, 2) for _ in "cf"
    )
    x = draw.tensor((*draw.shape(0, 1), channels, *size))
    if name[0].isupper():
        layer = getattr(nn, name)(channels, filters, kernel, bias=draw.flag(), **options)
        return Case(draw.module(layer), x)
    weight = draw.tensor((filters, channels // groups, *kernel))
    return Case(getattr(F, name), x, weight, draw.maybe((filters,)), **options)


@register("max_pool1d", "max_pool2d", "MaxPool1d", "MaxPool2d")
def _max_pool(draw: Draw, name: str) -> Case:
    kernel, stride, dilation, size = _windows(draw, name)
    options = kernel, draw.choice(None, stride), [draw.integer(0, k // 2) for k in kernel], dilation
    x = draw.tensor((*draw.shape(0, 1), draw.size(False), *size))
    return (
        Case(getattr(nn, name)(*options), x)
        if name[0].isupper()
        else Case(getattr(F, name), x, *options)
    )


@register("avg_pool1d", "AvgPool1d", "AdaptiveAvgPool1d", "AdaptiveMaxPool1d")
def _more_pooling(draw: Draw, name: str) -> Case:
    (kernel,), stride, _, size = _windows(draw, name)
    x = draw.tensor((*draw.shape(0, 1), draw.size(False), *size), may_expand=False)
    if name.startswith("Adaptive"):
        return Case(getattr(nn, name)(draw.size(False)), x)
    options = kernel, stride, draw.integer(0, kernel // 2), False, draw.flag()
    return Case(nn.AvgPool1d(*options), x) if name[0].isupper() else Case(F.avg_pool1d, x, *options)


def _loss(draw: Draw, name: str, x: Tensor, target: Tensor, **options: object) -> Case:
    options["reduction"] = draw.choice("mean", "sum", "none")
    if name[0].isupper():
        return Case(getattr(nn, name)(**options), x, target)
    return Case(getattr(F, name), x, target, **options)


@register("cross_entropy", "nll_loss", "CrossEntropyLoss", "NLLLoss")
def _class_loss(draw: Draw, name: str) -> Case:
    classes, samples = draw.size(False), draw.shape()
    x = draw.tensor((*samples[:1], classes, *samples[1:]), -4, 4)
    options: dict[str, object] = {
        "weight": draw.constant((classes,), 0.2, 2) if draw.flag() else None
    }
    if name.lower().startswith("cross"):
        options["label_smoothing"] = draw.choice(0.0, 0.2)
        if draw.rarely():
            return _loss(draw, name, x, draw.tensor(x.shape, 0.1, 1), **options)
    target, ignored = draw.ids(samples, classes), draw.choice(-100, 0)
    if draw.flag():
        target = target.masked_fill(draw.mask(samples), ignored)
    return _loss(draw, name, x, target, ignore_index=ignored, **options)


@register("mse_loss", "MSELoss", "l1_loss", "L1Loss")
def _mse_loss(draw: Draw, name: str) -> Case:
    shape = draw.shape()
    return _loss(draw, name, draw.tensor(shape), draw.tensor(shape))


@register(
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "BCELoss", "BCEWithLogitsLoss"
)
def _binary_loss(draw: Draw, name: str) -> Case:
    shape, takes_logits = draw.shape(), "logits" in name.lower()
    weights = {
        option: draw.constant(draw.broadcasting_to(shape), 0.2, 2)
        for option in ("weight", "pos_weight")[: 1 + takes_logits]
        if draw.flag()
    }
    x = draw.tensor(shape, *((-4, 4) if takes_logits else (0.05, 0.95)))
    target = draw.mask(shape).double() if draw.rarely() else draw.tensor(shape, 0.05, 0.95)
    return _loss(draw, name, x, target, **weights)


@register("kl_div", "KLDivLoss")
def _kl_div(draw: Draw, name: str) -> Case:
    shape = draw.shape(empty=False)
    x, target = draw.tensor(shape), draw.tensor(shape, 0.1, 1)
    reduction, log_target = draw.choice("batchmean", "sum", "none"), draw.flag()
    if name == "KLDivLoss":
        return Case(nn.KLDivLoss(reduction=reduction, log_target=log_target), x, target)
    return Case(F.kl_div, x, target, reduction=reduction, log_target=log_target)
