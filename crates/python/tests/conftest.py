import numpy as np
import pytest


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def low_rank(random):
    return random.standard_normal((200, 3)) @ random.standard_normal((3, 120))


@pytest.fixture
def corrupted(low_rank, random):
    return low_rank + 20 * random.standard_normal(low_rank.shape) * (random.random(low_rank.shape) < 0.05)
