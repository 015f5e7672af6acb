"""Prints Markdown tables a row at a time."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence


def format_mean(values: Sequence[float], rows: int, style: Callable[[float], str]) -> str:
    """The geometric mean of a column, which says so if some rows have no value."""
    if not values:
        return ""
    partial = f" ({len(values)} of {rows} rows)" if len(values) < rows else ""
    return f"**{style(statistics.geometric_mean(values))}**{partial}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(title: str, threads: int, *columns: str) -> None:
    print(f"\n### {title}, {threads} thread{'s' if threads > 1 else ''}\n")
    print_row(*columns)
    print(f"|---{'|--:' * (len(columns) - 1)}|")
