from itertools import pairwise, product

import numpy as np
import pytest

from npseq.tasks.viterbi import transition_scores, viterbi


@pytest.mark.parametrize("length", [1, 2, 3, 5, 6])
def test_the_path_is_the_best_of_all(length):
    rng = np.random.default_rng(length)
    scores, A = rng.normal(size=(length, 3)), rng.normal(size=(3, 3))

    def total(y):
        return scores[range(length), y].sum() + sum(A[i, j] for i, j in pairwise(y))

    assert tuple(viterbi(scores, A)) == max(product(range(3), repeat=length), key=total)


def test_transitions_compare_a_tag_after_another_with_that_tag_anywhere():
    # With the ones that they start at, the counts are [[3, 2], [1, 2]]: half of all go to each tag.
    expected = np.log(2 * np.array([[3 / 5, 2 / 5], [1 / 3, 2 / 3]]))
    assert transition_scores([[0, 0, 0, 1], [1, 1], [0]], 2) == pytest.approx(expected, abs=1e-6)
