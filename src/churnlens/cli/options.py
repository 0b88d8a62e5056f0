"""Options that mean the same in every command, declared once."""

from pathlib import Path
from typing import Annotated

from typer import Option

Out = Annotated[Path | None, Option("--out", "-o", metavar="DIR", help="Folder that receives the output files.")]
AsJson = Annotated[bool, Option("--json", help="Print the content of results.json instead of the verdict.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Seed of every random choice.")]
Id = Annotated[str | None, Option("--id", metavar="COL", help="The column that identifies a customer.")]
Weights = Annotated[str | None, Option(metavar="COL", help="How many customers each row stands for.")]

Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet that holds the table.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="A text file's encoding, such as cp1250.")]
Separator = Annotated[str | None, Option(metavar="CHAR", help="A text file's column separator.")]
DateFormat = Annotated[str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")]
Decimal = Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: a point or a comma.")]
Query = Annotated[str | None, Option(metavar="SQL", help="The SELECT to run, when the input is a database URI.")]
Spark = Annotated[
    str | None, Option(metavar="MASTER", help="Read Parquet or CSV with Spark, such as local[*] or yarn.")
]

Value = Annotated[str | None, Option(metavar="N|COL", help="What keeping a customer is worth: a number or a column.")]
OfferCost = Annotated[float | None, Option(metavar="N", help="What contacting one customer costs.")]
SaveRate = Annotated[str | None, Option(metavar="R", help="The share of contacted churners who then stay: 0.3 or 30%.")]
Margin = Annotated[
    str | None, Option(metavar="R", help="For a log: profit as a share of spend. Times expected spend, it is --value.")
]
PayoffMatrix = Annotated[
    str | None, Option("--payoff", metavar="tp=..,fp=..,fn=..,tn=..", help="What each of the four outcomes is worth.")
]
Capacity = Annotated[str | None, Option(metavar="N|P%", help="The most customers that can be contacted.")]
Budget = Annotated[float | None, Option(metavar="N", help="The most that can be spent on offers.")]
Threshold = Annotated[str | None, Option(metavar="T", help="Flag scores at or above this.")]
Recall = Annotated[str | None, Option(metavar="R", help="Flag enough to reach this share of the positives.")]
Precision = Annotated[str | None, Option(metavar="R", help="Flag as many as keeps this share of them positive.")]
FalseAlarm = Annotated[str | None, Option(metavar="R", help="Flag at most this share of the negatives.")]
Youden = Annotated[bool, Option("--youden", help="Draw the line where recall most exceeds the false-alarm rate.")]

Holdout = Annotated[str, Option(metavar="P%", help="The share of those chosen who are kept as a control group.")]
Exclude = Annotated[str | None, Option(metavar="FILE", help="A file of IDs that must not be contacted.")]
