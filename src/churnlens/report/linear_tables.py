"""The linear model's check-up, as tables."""

from functools import partial

from churnlens.report.blocks import Column, Table, facts, figures, interval, optional, table, words
from churnlens.report.formats import Names, Section, fixed, level, number, odds_ratio, p_value, real, whole
from churnlens.wording import count, percent

_TESTS = {
    "hosmer_lemeshow": "Hosmer-Lemeshow",
    "osius_rojek": "Osius-Rojek",
    "stukel": "Stukel",
    "le_cessie": "le Cessie-van Houwelingen",
    "information_matrix": "Information matrix",
    "link": "Link test",
}
_PSEUDO_R2 = {"mcfadden": "McFadden", "cox_snell": "Cox-Snell", "nagelkerke": "Nagelkerke", "tjur": "Tjur"}

_STATISTIC, _P = figures("Statistic", "statistic", partial(fixed, decimals=2)), figures("p", "p_value", p_value)
_DF = optional("df", "df", number)
_ADJUSTED = figures("Adjusted p", "p_adjusted", p_value)


def _part(title: str, part: Section, *columns: Column, note: str) -> Table | None:
    left_out = f"Not shown: {count(part['left_out'], 'less clear row')}." if part["left_out"] else None
    rows, shared = part["rows"], None
    if len({row.get("note") for row in rows}) == 1:  # said once, not in every row
        rows, shared = [row | {"note": None} for row in rows], rows[0].get("note")
    return table(title, rows, *columns, note=" ".join(filter(None, [note, part["note"], shared, left_out])))


def _in_points(share: float | None) -> str:
    """To three digits, since one more unit of a column may move the risk very little."""
    return number(100 * real(share))


def fit(linear: Section) -> Table | None:
    found = linear["fit_statistics"]
    return facts(
        "Fit statistics",
        *((f"{name}’s R²", fixed(found[key]), found["readings"][key].capitalize()) for key, name in _PSEUDO_R2.items()),
        (
            "Log-likelihood",
            fixed(found["log_likelihood"], 1),
            f"With no columns: {fixed(found['null_log_likelihood'], 1)}",
        ),
        ("AIC", fixed(found["aic"], 1), "Misfit plus a charge for each term; lower is better"),
        ("BIC", fixed(found["bic"], 1), "The same, with a heavier charge"),
    )


def form(linear: Section, names: Names) -> list[Table | None]:
    advice, why = linear["form_advice"], words("Note", "note")
    return [
        _part(
            "Goodness of fit",
            linear["goodness_of_fit"],
            *(words("Test", "test", lambda test: _TESTS.get(test, test)), _STATISTIC, _DF, _P, why),
            note="A small p says that the form is wrong, not by how much. df is degrees of freedom.",
        ),
        _part(
            "Hosmer-Lemeshow, by number of groups",
            linear["hosmer_lemeshow"],
            *(figures("Groups", "groups", whole), _STATISTIC, _DF, _P, why),
            note="This test’s answer can depend on the grouping.",
        ),
        table(
            "Curves and interactions that the form lacks",
            advice["tests"],
            *(words("Term", "term", names.label), _STATISTIC, _DF, _ADJUSTED),
            note=f"Score tests, adjusted for the {advice['considered']:,} that were tried. {advice['note'] or ''}",
        ),
    ]


def full(linear: Section, names: Names) -> list[Table | None]:
    term, column, method = words("Term", "term", names.label), words("Column", "column", names.label), linear["method"]
    precise, ratio = partial(number, digits=4), partial(odds_ratio, digits=4)
    levels = [each | {"column": row["column"]} for row in linear["associations"]["rows"] for each in row["levels"]]
    return [
        _part(
            "Linear model: coefficients and odds ratios",
            linear["coefficients"],
            term,
            words("Against", "baseline"),
            figures("Estimate", "estimate", precise),
            figures("Std. error", "std_error", precise),
            figures("z", "z", partial(fixed, decimals=2)),
            *(_P, figures("Odds ratio", "odds_ratio", ratio), interval(ratio)),
            note=f"Estimates are in log-odds, and the range is the odds ratio’s. Method: {method['description']}.",
        ),
        table(
            "Linear model: the path of stepwise selection",
            method["selection"],
            *(words("Step", "move", names.label), figures("Coefficients", "coefficients", whole)),
            figures(str(method["select"]).upper(), "criterion", partial(fixed, decimals=1)),
        ),
        _part(
            "Linear model: average marginal effects",
            linear["marginal_effects"],
            column,
            words("Change", "change"),
            *(figures("Points", "effect", _in_points), interval(_in_points), _P),
            note="What one change does to the average customer’s risk, in percentage points.",
        ),
        _part(
            "Linear model: each term dropped in turn",
            linear["drop_one"],
            *(term, _STATISTIC, _DF, _P, optional("AIC", "aic", partial(fixed, decimals=1)), words("Test", "basis")),
            note="A small p says that the model is worse without the term.",
        ),
        _part(
            "Linear model: overlap between terms",
            linear["gvif"],
            *(term, _DF, figures("GVIF", "gvif", number), figures("Adjusted", "adjusted", number)),
            words("Reading", "reading"),
            note="The variance inflation factor. Where it is high, a term’s own effect is hard to tell from others’.",
        ),
        _part(
            "Linear model: most influential rows",
            linear["influential_rows"],
            figures("Row number", "row", whole),
            *(figures("Leverage", "leverage", number), figures("Cook’s distance", "cooks_distance", number)),
            words("Reading", "reading"),
            note="Leverage is how unusual a row is, and Cook’s distance how far it alone moves the fit.",
        ),
        _part(
            "Each column against churn, on its own",
            linear["associations"],
            *(column, words("Test", "test"), _ADJUSTED),
            optional("Cramér’s V", "cramers_v", fixed),
            optional("Correlation", "point_biserial", fixed),
            note="Cramér’s V, for categories, and the correlation, for numbers, are 0 where there is no link.",
        ),
        table(
            "Churn at each level of each column",
            levels,
            *(column, words("Level", "level", level), figures("Customers", "n", whole)),
            *(figures("Churn", "rate", percent), interval(percent)),
        ),
    ]
