from collections import Counter
from itertools import chain

from hypothesis import given, settings
from hypothesis import strategies as st

from npseq.text.corpus import Corpus


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from("abc"), max_size=3), min_size=1, max_size=8), st.data())
def test_a_part_of_a_corpus_is_the_same_as_that_part_of_the_lists(sequences, data):
    rows = data.draw(st.lists(st.integers(0, len(sequences) - 1), min_size=1))
    part, expected = Corpus.of(sequences).take(rows), [sequences[i] for i in rows]
    assert list(part.tokens()) == expected
    assert +Counter(dict(zip(part.types, part.counts()))) == Counter(chain(*expected))
    assert part.first_copies().tolist() == list(map(expected.index, expected))
    assert Corpus.of(sequences[::-1]).count_in(part) == sum(s in expected for s in sequences)
    longest = max(map(len, expected))
    padded = [[2, *map(ord, s), 3, *[0] * (longest - len(s))] for s in expected]
    assert part.padded(ord, 2, 3).tolist() == padded


def test_many_types_do_not_wrap_round():
    words = list(map(str, range(70_000)))
    assert list(Corpus.of([words]).tokens()) == [words]
