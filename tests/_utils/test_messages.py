from contextvars import copy_context

import polars as pl
import pytest

import sortal
from sortal._utils.messages import is_command, option


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(sortal.DataWarning, match="Filled 1") as caught:
        sortal.Clusterer().read(pl.DataFrame({"x": [1.5, None, 2.5]}), fitting=True)
    assert caught[0].filename == __file__


def test_advice_is_in_the_callers_terms():
    (command := copy_context()).run(is_command.set, True)
    assert (option("sheet"), command.run(option, "sheet")) == ("sheet=", "--sheet")
    assert command.run(option, "id_column", "--id") == "--id"
