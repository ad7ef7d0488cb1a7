import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairtune.penalties.arrays import sort

anywhere = st.floats(allow_nan=False).map(lambda value: value + 0.0)
last_bits_apart = st.integers(-8, 8).map(lambda units: 0.75 + units * 2.0**-53)


@given(st.lists(anywhere | last_bits_apart | last_bits_apart.map(lambda value: -value)))
def test_sort_is_numpys_stable_sort(values):
    values = np.array(values, dtype=np.float64)
    ascending, order = sort(values)
    assert order.tolist() == values.argsort(kind="stable").tolist()
    assert ascending.tolist() == sorted(values)
