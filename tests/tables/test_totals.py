"""Subtotals go, and customers who only resemble them stay."""

import numpy as np
import polars as pl
import pytest

from churnlens.tables import open_table

REGIONS = ["East", "North", "South", "West"]


def customers(sizes=(9, 1, 14, 6), seed=0):
    rng, rows = np.random.default_rng(seed), sum(sizes)
    return pl.DataFrame(
        {
            "id": [f"C{row}" for row in range(rows)],
            "region": np.repeat(REGIONS, sizes),
            "plan": rng.choice(["basic", "pro"], rows),
            "pays": rng.choice(["card", "cheque"], rows),
            "calls": rng.integers(0, 9, rows),
            "spend": rng.gamma(2, 400, rows).round(2),
            "churn": rng.integers(0, 2, rows),
        }
    )


def sums(group):
    return group.select(pl.col("calls", "spend", "churn").sum().round(2)).row(0, named=True)


SUBTOTALS = {
    "in the first column": lambda region, group: {"id": "Subtotal"} | sums(group),
    "Total each time": lambda region, group: {"id": "Total"} | sums(group),
    "with the group's name": lambda region, group: {"id": f"Total {region}"} | sums(group),
    "as Excel makes them": lambda region, group: {"region": f"{region} Total", "spend": sums(group)["spend"]},
    "after the group's name": lambda region, group: {"region": region, "plan": "Total"} | sums(group),
    "averages": lambda region, group: {"region": f"{region} Average", "spend": round(group["spend"].mean(), 1)},
    "German": lambda region, group: {"id": f"Zwischensumme {region}"} | sums(group),
    "stale": lambda region, group: {"id": "Sub-total:", "spend": 12345},
    "without a label": lambda region, group: sums(group),
}


def with_subtotals(table, subtotal, above=False):
    parts = []
    for (region,), group in table.group_by("region", maintain_order=True):
        line = pl.DataFrame([subtotal(region, group)]).cast(pl.String)
        parts += [line, group.cast(pl.String)][:: 1 if above else -1]
    return pl.concat(parts, how="diagonal").select(table.columns)


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("form", SUBTOTALS)
def test_subtotals_are_skipped(read, form, above):
    table = customers()
    raw = read(with_subtotals(table, SUBTOTALS[form], above).write_csv())
    assert raw.typed().frame.rows() == table.rows()
    assert sum(each.details["rows"] for each in raw.findings) == len(REGIONS)


@pytest.mark.parametrize("saving", [{}, {"quote_style": "always"}, {"separator": ";"}])
@pytest.mark.parametrize("columns", [["id", "spend"], ["id", "calls", "spend", "churn"], customers().columns])
@pytest.mark.parametrize("numbered", [False, True])
def test_subtotals_and_a_grand_total_in_tables_of_any_shape(read, saving, columns, numbered):
    table = customers().with_columns(pl.col("id").str.replace("C", "10" if numbered else "C"))
    grand = pl.DataFrame([{"id": "Grand Total"} | sums(table)]).cast(pl.String)
    saved = pl.concat([with_subtotals(table, SUBTOTALS["with the group's name"]), grand], how="diagonal")
    assert read(saved[columns].write_csv(**saving)).typed().frame["spend"].equals(table["spend"])


def test_subtotals_in_a_workbook(tmp_path):
    with_subtotals(customers(), SUBTOTALS["as Excel makes them"]).write_excel(tmp_path / "book.xlsx")
    assert open_table(tmp_path / "book.xlsx").typed().frame.rows() == customers().rows()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("columns", [["id", "plan"], ["plan"], ["plan", "id"], ["id"], ["plan", "pays"]])
def test_customers_and_plans_called_total_stay(read, seed, columns):
    rng = np.random.default_rng(seed)
    table = customers(seed=seed).with_columns(
        pl.col("id").replace({"C3": "Total Energies", "C11": "Total", "C12": "Sum Ltd", "C20": "Count Basie"}),
        plan=pl.Series(rng.choice(["Total", "Average", "Total Care", "Basic", "Pro"], 30)),
    )
    table = table.with_columns(pl.when(pl.Series(rng.random(30) > 0.2)).then("calls"))
    assert read(table[[*columns, "calls", "churn"]].write_csv()).typed().frame.height == 30


@pytest.mark.parametrize("name", ["Total", "Total Energies"])
def test_a_customer_called_total_may_lack_figures(read, name):
    table = customers().select("id", "plan", "calls", "spend", "churn")
    table[12, "id"], table[12, "calls"], table[12, "spend"] = name, None, None
    assert read(table.write_csv()).typed().frame.height == 30


def test_a_nameless_customer_may_pay_the_average(read):
    table = customers().select("id", spend=9.99)
    table[12, "id"] = None
    assert read(table.write_csv()).typed().frame.height == 30


def test_one_of_many_firms_called_total_may_pay_as_much_as_its_neighbours_together(read):
    names = [f"{'Acme' if row % 3 else 'Total'} {row}" for row in range(30)]
    table = pl.DataFrame({"name": names, "fee": [300 if row == 12 else 150 for row in range(30)]})
    assert read(table.write_csv()).typed().frame.height == 30
