import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from npseq.tasks.batching import bucket, pad


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 200)), st.integers(1, 9), st.integers(1, 300), st.booleans())
def test_each_example_is_in_one_batch_within_the_limits(lengths, size, tokens, shuffled):
    batches = bucket(lengths, size, tokens, np.random.default_rng(0) if shuffled else None)
    assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
    for batch in batches:
        assert 1 <= len(batch) <= size
        assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= tokens


def test_like_lengths_go_together():
    assert bucket([9, 1, 500, 8, 2], 2, 100) == [[1, 4], [3, 0], [2]]


def test_padding():
    assert pad([[4], [5, 6]]).tolist() == [[4, 0], [5, 6]]
