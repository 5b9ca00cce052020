"""The checks of notebook 7."""

import numpy as np
from course.checking import expect, require

import npseq
from npseq import nn
from npseq.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


def exercise_1(final_states):
    rnn, lengths = nn.GRU(2, 4, bidirectional=True), [5, 3, 1]
    y, a = rnn(pack_padded_sequence(npseq.randn(5, 3, 2), lengths))
    answer = final_states(pad_packed_sequence(y)[0].detach().numpy(), np.array(lengths))
    if np.shape(answer) == (3, 8):
        rightward, leftward = np.hsplit(np.array(answer), 2)
        expect(rightward=(rightward, a[0]), leftward=(leftward, a[1]))
    expect(summary=(answer, npseq.cat([a[0], a[1]], 1)))


def exercise_2(count_parameters):
    for sizes in (3, 4, 1), (3, 4, 2), (10, 7, 3):
        rnn = nn.RNN(*sizes, bias=False, bidirectional=True)
        true = sum(p.numel() for p in rnn.parameters())
        expect(**{f"count_parameters{sizes}": (count_parameters(*sizes), true)})


def exercise_3(reverse_within):
    lengths = np.array([3, 5, 1, 4])
    steps = np.arange(5)[:, None]
    ids = np.where(steps < lengths, np.random.permutation(20).reshape(5, 4) + 4, 0)
    true = np.take_along_axis(ids, np.where(steps < lengths, lengths - 1 - steps, steps), 0)
    answer = reverse_within(x := ids.copy(), lengths.copy())
    require(
        np.array_equal(x, ids),
        "x itself was changed; work on a copy",
        "x 本身被改动了，请在它的副本上操作",
    )
    require(
        np.shape(answer) != ids.shape or not np.array(answer)[ids == 0].any(),
        "there are words where the padding should be",
        "本该是填充的位置上出现了词",
    )
    expect(result=(answer, true))
