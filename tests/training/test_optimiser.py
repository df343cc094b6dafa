import numpy as np
import pytest
import tensorflow as tf

from edgeship.training.optimiser import orthogonalise


@pytest.mark.parametrize("shape", [(1, 1, 16, 48), (3, 3, 16, 24)])
def test_orthogonalising_evens_out_one_dominant_direction(shape):
    kernel = np.random.default_rng(0).normal(3, 1, shape).astype(np.float32)
    left, before, right = np.linalg.svd(kernel.reshape(-1, shape[-1]), full_matrices=False)
    after = np.diag(left.T @ orthogonalise(tf.constant(kernel)).numpy().reshape(-1, shape[-1]) @ right.T)
    assert before.max() > 20 * before.min()
    assert after.max() < 2 * after.min()
    assert np.linalg.norm(after) == pytest.approx(1, abs=1e-3)
