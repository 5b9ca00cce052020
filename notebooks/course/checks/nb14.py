"""The checks of notebook 14."""

import numpy as np
from course.checking import expect

import npseq


def exercise_1(word_perplexity):
    for loss, characters, words in [(1.5, 1100, 200), (0.9, 60_000, 14_000)]:
        true = np.exp(loss * characters / words)
        expect(perplexity=(word_perplexity(loss, characters, words), true))


def exercise_2(truncated_backward):
    for steps, k in [(6, 3), (4, 1), (8, 4), (5, 5)]:
        z_x = npseq.randn(steps, 3).double().requires_grad_()  # its gradient is dz
        W_aa, dy = 0.7 * npseq.randn(3, 3).double(), npseq.randn(steps, 3).double()
        states = [npseq.zeros(3).double()]
        for t in range(steps):
            a_prev = states[-1].detach() if t % k == 0 else states[-1]
            states.append((W_aa @ a_prev + z_x[t]).tanh())
        a = npseq.stack(states[1:])
        a.backward(dy)
        answer = truncated_backward(dy.numpy(), a.detach().numpy(), W_aa.numpy(), k)
        expect(dz=(answer, z_x.grad))


def exercise_3(mean_distance):
    for batch, heads, steps in [(2, 3, 5), (4, 2, 7)]:
        weights = np.tril(np.random.rand(batch, heads, steps, steps) ** 3)
        weights /= weights.sum(3, keepdims=True)
        at_distance = [np.trace(weights, -d, 2, 3).mean(0) / steps for d in range(steps)]
        expect(distance=(mean_distance(weights), np.arange(steps) @ at_distance))
