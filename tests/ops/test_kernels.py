"""The fast array routines equal the obvious NumPy."""

import math

import numpy as np
import pytest

from npseq.ops import kernels


def test_float32_normal_cdf_is_as_fine_as_float32():
    x = np.linspace(-9, 9, 4001, dtype=np.float32)
    exact = [0.5 * math.erfc(-float(value) / math.sqrt(2)) for value in x]
    np.testing.assert_allclose(kernels.standard_normal(x)[0], exact, rtol=0, atol=4e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log1p_keeps_the_digits_of_tiny_numbers(dtype):
    size = np.logspace(-30, -1e-3, 500).astype(dtype)
    x = np.concatenate([size, -size])
    np.testing.assert_allclose(kernels.log1p(x), np.log1p(x), rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("n", [1, kernels.SMALL])
def test_keep_drops_nan_and_infinity(n):
    x = np.tile(np.float32([np.nan, np.inf, -2, 3]), n)
    assert kernels.keep(np.tile([False, False, True, False], n), x).tolist() == [0, 0, -2, 0] * n


def test_the_sparse_product_skips_zeros_and_is_the_product():
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(900, 80)) * (rng.random((900, 80)) < 0.02), rng.normal(size=(80, 3))
    expected, x[:, 0], other[0] = x[:, 1:] @ other[1:], 0, np.inf  # 0 · ∞ would be NaN
    np.testing.assert_allclose(kernels.sparse_product(x, other), expected, atol=1e-12)


def test_rows_are_skipped_only_if_they_are_all_zero():
    dy = np.zeros((400, 200), np.float32)
    dy[3, 7], dy[5, 199], dy[8, 1], dy[9] = 1e-38, np.nan, -1, -0.0
    rows = kernels.nonzero_rows(dy, 200)
    assert rows.tolist() == [3, 5, 8]
    np.testing.assert_array_equal(kernels.at_rows(dy[rows], rows, 400), dy)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("mask_shape", [(), (50,), (60, 1), (2, 60, 50)])
def test_choosing_by_bits_is_where(dtype, mask_shape):
    rng = np.random.default_rng(0)
    mask, a = rng.random(mask_shape) < 0.5, rng.integers(3, size=(60, 50)).astype(dtype)
    for b in (a[::-1], np.array(-np.inf if a.dtype.kind == "f" else 1, dtype), True):
        np.testing.assert_array_equal(kernels.choose(mask, a, b), np.where(mask, a, b), strict=True)
