import numpy as np


def assert_equal(ours, expected):
    """Batches, or any nesting of lists and arrays, with their dtypes."""
    if isinstance(expected, dict):
        assert list(ours) == list(expected)
        assert_equal(list(ours.values()), list(expected.values()))
    elif isinstance(expected, list | tuple):
        assert isinstance(ours, type(expected))
        for one, other in zip(ours, expected, strict=True):
            assert_equal(one, other)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(ours, expected, strict=True)
    else:
        assert ours == expected
