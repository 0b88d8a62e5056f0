import numpy as np

import churnlens as cl


def test_a_short_random_list_is_rarely_called_worse_than_random():
    rng, actual = np.random.default_rng(0), np.arange(200) < 10
    reviews = [cl.compare(actual, {"score": rng.random(200)}) for _ in range(200)]
    assert sum(review.comparisons["random targeting"].verdict != "no clear difference" for review in reviews) <= 12
