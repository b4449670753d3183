"""Arguments from pandas and xarray, whose operators align labels and so are not NumPy's."""

import numpy as np
import pytest

import sureloop as sl


@sl.kernel
def total(x):
    return x.sum()


@pytest.mark.parametrize("name", ["pandas.Series", "pandas.DataFrame", "xarray.DataArray"])
def test_the_message_names_to_numpy(name):
    library, kind = name.split(".")
    labelled = getattr(pytest.importorskip(library), kind)(np.arange(3.0))
    with pytest.raises((sl.ContractError, sl.CompileError), match=r"\.to_numpy\(\)"):
        total(labelled)
    assert total(labelled.to_numpy()) == 3
