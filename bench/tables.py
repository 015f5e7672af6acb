"""Prints Markdown tables a row at a time."""

from __future__ import annotations


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(title: str, threads: int, *columns: str) -> None:
    print(f"\n### {title}, {threads} thread{'s' if threads > 1 else ''}\n")
    print_row(*columns)
    print(f"|---{'|--:' * (len(columns) - 1)}|")
