import pandas as pd
import pytest

from fairtune.monitoring.periods import by_column
from fairtune.tables.reading import table_from_frame
from tests.data.support import options


def periods(names):
    return by_column([table_from_frame(pd.DataFrame({"when": names}), options())], "when")


@pytest.mark.parametrize(
    "names",
    [
        "11/23,12/23,01/24,02/24",
        "9/23,10/23,1/24",
        "23-11,23-12,24-01",
        "11/99,12/99,01/00",
        "Q3 FY23,Q4 FY23,Q1 FY24",
        "FY23 Q4,FY24 Q1,FY24 Q2",
        "Q4 FY22/23,Q1 FY23/24,Q2 FY23/24",
        "3Q23,4Q23,1Q24",
        "23Q4,24Q1,24Q2",
        "Q4'23,Q1'24,Q2'24",
        "H2 23,H1 24,H2 24",
        "W51 23,W52 23,W01 24",
        "Nov-23,Dec-23,Jan-24",
        "loans_november_23,loans_december_23,loans_january_24",
        "2023 Dec,2024 Jan,2024 Feb",
        "2023M11,2023M12,2024M1",
        "11/2023,12/2023,01/2024",
        "batch 2 run 9,batch 2 run 10,batch 3 run 1",
    ],
)
def test_periods_are_put_in_the_order_of_time(names):
    names = names.split(",")
    assert (periods(names).names, periods(names).disorder) == (names, None)
    assert periods(names[::-1]).names == names


@pytest.mark.parametrize("names", ["Nov,Dec,Jan", "28/11,29/11,01/12", "12/25,01/01,01/08"])
def test_periods_without_a_year_stay_as_they_come_with_a_caution(names):
    found = periods(names.split(","))
    assert found.names == names.split(",")
    assert "do not show their order" in found.disorder
