"""The decoders, on models whose next token depends on the whole prefix."""

import itertools
import math

import numpy as np
import pytest

import npseq
from npseq.decoding import Step, beam_search, greedy, next_token_probabilities, sample

E, A, B = 0, 1, 2


class Table:
    """The state is the prefix itself, so a state that does not follow its beam gives wrong odds."""

    def __init__(self, odds):
        self.odds = odds

    def start(self, count):
        return self._step(npseq.arange(count).view(-1, 1))

    def step(self, tokens, state):
        return self._step(npseq.cat([state, tokens.view(-1, 1)], 1))

    def _step(self, state):
        odds = [self.odds(row, tuple(prefix)) for row, *prefix in state.tolist()]
        return Step(npseq.tensor(np.array(odds, float)).log(), state)


KNOWN = {(): [0.1, 0.5, 0.4], (A,): [0.3, 0.36, 0.34], (B,): [0.9, 0.05, 0.05]}
KNOWN |= {(A, A): [1, 0, 0], (A, B): [1, 0, 0]}
TOY = Table(lambda _, prefix: KNOWN.get(prefix, [0.2, 0.4, 0.4]))


def read(hypotheses):
    return [(h.tokens, round(math.exp(h.log_probability), 6)) for h in hypotheses]


def test_greedy_misses_what_a_beam_finds():
    assert read(greedy(TOY, 1, eos=E)) == [([A, A, E], 0.18)]
    assert read(beam_search(TOY, 1, width=1, eos=E)[0]) == [([A, A, E], 0.18)]
    assert read(beam_search(TOY, 1, width=2, n_best=2, eos=E)[0]) == [
        ([B, E], 0.36),
        ([A, A, E], 0.18),
    ]


def test_beams_part_ways_at_the_first_step():
    (found,) = beam_search(TOY, 1, width=2, n_best=2, max_length=1, eos=E)
    assert read(found) == [([A], 0.5), ([B], 0.4)]


@pytest.mark.parametrize("penalty", [0, 0.7, 2, -0.5])
def test_a_beam_as_wide_as_the_space_is_exhaustive(penalty):
    def odds(row, prefix):
        return np.random.default_rng([row, len(prefix), *prefix]).dirichlet([0.7] * 3)

    limits = [4, 2, 5, 3]
    found = beam_search(
        Table(odds), 4, width=243, n_best=4, length_penalty=penalty, max_length=limits, eos=E
    )
    for row, limit in enumerate(limits):
        scores = {
            ids: sum(math.log(odds(row, ids[:i])[ids[i]]) for i in range(n)) / n**penalty
            for n in range(1, limit + 1)
            for ids in itertools.product(range(3), repeat=n)
            if E not in ids[:-1] and (ids[-1] == E or n == limit)
        }
        best = sorted(scores, key=scores.get, reverse=True)[:4]
        assert [tuple(h.tokens) for h in found[row]] == best
        assert [h.score for h in found[row]] == pytest.approx([scores[ids] for ids in best])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"top_p": 0.5}, [0, 0.45 / 0.8, 0.35 / 0.8]),
        ({"top_p": 1e-9}, [0, 1, 0]),
        ({"top_p": 1, "top_k": 9}, [0.2, 0.45, 0.35]),
        ({"top_k": 2}, [0, 0.45 / 0.8, 0.35 / 0.8]),
        ({"temperature": 0}, [0, 1, 0]),
        ({"temperature": 1e-300}, [0, 1, 0]),
        ({"temperature": 0.5}, np.array([0.04, 0.2025, 0.1225]) / 0.365),
    ],
)
def test_next_token_probabilities(options, expected):
    p = next_token_probabilities(npseq.tensor([[0.2, 0.45, 0.35]]).log(), **options)
    np.testing.assert_allclose(p.numpy(), [expected], atol=1e-6)


def test_samples_follow_the_model_and_avoid_banned_tokens():
    npseq.manual_seed(0)
    drawn = [h.tokens for h in sample(TOY, 3000, max_length=3, eos=E)]
    assert drawn.count([B, E]) / 3000 == pytest.approx(0.36, abs=0.04)
    assert all(E not in ids[:-1] and len(ids) <= 3 for ids in drawn)
    assert all(A not in h.tokens for h in sample(TOY, 100, eos=E, banned=[A]))


@pytest.mark.parametrize("decoder", [greedy, sample, beam_search])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"banned": [0, 1, 2]}, "is banned"),
        ({"banned": [-1]}, "outside the 3 tokens"),
        ({"max_length": 0}, "max_length"),
        ({"attention": True}, "does not attend"),
    ],
)
def test_impossible_requests_are_refused(decoder, options, message):
    with pytest.raises(ValueError, match=message):
        decoder(TOY, 1, eos=E, **options)


def test_decoding_switches_dropout_off_and_back_on():
    model = npseq.models.RecurrentLanguageModel(9, 4, 4, dropout=0.9)
    assert greedy(model, 1, max_length=5) == greedy(model, 1, max_length=5)
    assert all(module.training for module in model.modules())
