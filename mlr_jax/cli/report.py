"""`mlr-jax report`."""

import re
import sys
from pathlib import Path

import pandas as pd

from mlr_jax.cli.output import print_json
from mlr_jax.core.errors import InputError
from mlr_jax.core.files import written_whole
from mlr_jax.report.storage import FILE_NAME, load
from mlr_jax.report.tables import compared_rows, plain_table, write_csv

_DEFAULT_FILES = "table.csv", "table.tex", "plot.png"


def report(
    folder: Path,
    against: str,
    metric: str,
    csv: Path | None,
    latex: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    if any(path and path.name == FILE_NAME for path in (csv, latex, plot)):
        raise InputError(f"an export must not be named {FILE_NAME}")
    result = load(folder)
    reference = int(against) if re.fullmatch(r"-?\d+", against) else against
    rows = compared_rows(result, reference, metric)
    if as_json:
        print_json(rows)
    else:
        print(plain_table(rows, metric))
        for origin in result.origins:
            print(f"Run on {origin['device']} with", ", ".join(map(" ".join, origin["versions"].items())))
    result.warn_of_failures()

    if not (csv or latex or plot):
        folder = folder.expanduser()
        csv, latex, plot = (
            (folder.parent if folder.is_file() else folder) / "report" / name for name in _DEFAULT_FILES
        )
    if plot:
        result.plot(plot, metric=metric)
    if csv:
        write_csv(pd.DataFrame(rows), csv)
    if latex:
        with written_whole(latex) as partial:
            partial.write_text(result.to_latex(reference, metric), encoding="utf-8")
    print("Wrote", ", ".join(str(path) for path in (csv, latex, plot) if path), file=sys.stderr)
