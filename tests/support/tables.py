"""Reading the tables that `analyze` writes."""

import csv


def table(path):
    """The rows by their first cell."""
    with path.open(newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}
