"""Put a reading through its model: forward under a trace, backward, and with each token hidden."""

from collections import defaultdict
from contextlib import ExitStack

import numpy as np

import npseq
from npseq import Tensor, models, nn
from npseq.errors import InputError
from npseq.ops.operation import Array
from npseq.study.inspection.reading import LIKELIEST, Reading, Window
from npseq.study.traces import trace

MOST_WORK = 1e10  # multiplications, for hiding each token in turn: about a second
LEAST_WEIGHTS = 100_000  # a smaller model is hardly quicker
BATCH_TOKENS = 4096


def log_odds(logits: Tensor, chosen: Array) -> Tensor:
    """log p / (1 − p) of each chosen output. Unlike p, it goes on moving when the model is sure."""
    place = slice(None), np.arange(len(chosen)), chosen
    others = logits.clone()
    others[place] = -1e4
    return logits[place] - others.logsumexp(2)


class Run:
    """The score is the answer's log-odds: of the next token for a language model, and otherwise
    summed over the outputs. Gradients are the score's, and no parameter's `.grad` is touched."""

    def __init__(self, reading: Reading) -> None:
        self.reading, model = reading, reading.model
        self.windows = reading.windows or [Window(range(len(reading.tokens)))]
        self.focus = slice(-1, None) if reading.task == "lm" else slice(None)
        self.chosen = np.zeros(0, int)
        self.results: defaultdict[nn.Module, list[Tensor]] = defaultdict(list)

        def keep(module: nn.Module, _: object, y: Tensor) -> Tensor:
            self.results[module].append(y if y.requires_grad else y.clone().requires_grad_())
            return self.results[module][-1]

        watched: list[nn.Module] = [given.embedding for given in reading.inputs]
        watched += model.convolutions.layers if isinstance(model, models.TextCNN) else []
        with ExitStack() as undo, npseq.enable_grad():
            self.trace = undo.enter_context(trace(model))
            for module in watched:
                undo.enter_context(module.register_forward_hook(keep))
            logits = self._logits([given.ids[None] for given in reading.inputs])
            if not np.isfinite(logits.detach().numpy()).all():
                raise InputError("inspect: the model's logits are not finite. Did it diverge?")
            if not reading.chosen:
                return
            self.log_p = logits.detach()[0].log_softmax(1).numpy()
            chosen = np.array(reading.chosen)
            self.chosen = np.where(chosen == LIKELIEST, self.log_p.argmax(1), chosen)
            scores = log_odds(logits, self.chosen)[0]
            results = [y for module in watched for y in self.results[module]]
            gradients = npseq.autograd.grad(scores[self.focus].sum(), results)
        self.scores = scores.detach().numpy()
        self._gradients = {id(y): dy for y, dy in zip(results, gradients)}

    def _logits(self, batches: list[Array]) -> Tensor:
        parts = [
            self.reading.logits(*(npseq.from_numpy(ids[:, at]) for ids in batches))[:, skip:]
            for at, skip in self.windows
        ]
        return parts[0] if len(parts) == 1 else npseq.cat(parts, 1)

    def passes(self, module: nn.Module) -> list[tuple[Array, Array]]:
        """What a watched module gave in each window, with its gradient."""
        return [(y.detach().numpy(), self._gradients[id(y)].numpy()) for y in self.results[module]]

    def hiding_each(self) -> Array | None:
        """(outputs, tokens): how far each output's log-odds fall when that one token is hidden.
        None if that would take too long."""
        reading, count = self.reading, len(self.reading.tokens)
        differs = [(x.ids != x.hidden).reshape(count, -1).any(1) for x in reading.inputs]
        places = np.flatnonzero(np.any(differs, 0))
        steps = max(sum(len(window.positions) for window in self.windows), len(self.chosen))
        layers = [m for m in reading.model.modules() if not isinstance(m, nn.Embedding)]
        weights = sum(p.numel() for layer in layers for p in layer.parameters(recurse=False))
        if len(places) * steps * max(weights, LEAST_WEIGHTS) > MOST_WORK:
            return None
        falls, size = np.zeros((len(self.chosen), count)), max(BATCH_TOKENS // steps, 1)
        for start in range(0, len(places), size):
            at = places[start : start + size]
            batches = [np.repeat(x.ids[None], len(at), 0) for x in reading.inputs]
            for batch, x in zip(batches, reading.inputs):
                batch[np.arange(len(at)), at] = x.hidden[at]
            falls[:, at] = (self.scores - log_odds(self._logits(batches), self.chosen).numpy()).T
        return falls

    def estimated_falls(self) -> Array:
        """(tokens,): the score's fall to first order,  dxᵀ(x − x_hidden)."""
        falls = np.zeros(len(self.reading.tokens))
        for embedding, _, hidden in self.reading.inputs:
            for (at, _), (x, dx) in zip(self.windows, self.passes(embedding)):
                change = x - embedding.weight.detach().numpy()[hidden[at]]
                falls[at] += (dx * change).reshape(len(at), -1).sum(1)
        return falls
