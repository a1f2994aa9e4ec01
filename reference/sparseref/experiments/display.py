"""Numbers and tables, written for a reader: in a console and in a notebook."""

import math
from collections.abc import Sequence

WIDTH = 100  # characters that a console or a notebook shows without wrapping


class Table(str):
    """Rows of text, the heading first. Printed, it is Markdown in narrow parts. A notebook draws it as one table."""

    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]]) -> "Table":
        names, *columns = zip(*rows, strict=True)
        parts = [[names, *columns[:1]]]
        for column in columns[1:]:
            if sum(width(texts) + 3 for texts in [*parts[-1], column]) >= WIDTH:
                parts.append([names])
            parts[-1].append(column)
        table = cls("\n\n".join(map(markdown, parts)))
        table.rows = rows
        return table

    def _repr_markdown_(self) -> str:
        return markdown(list(zip(*self.rows, strict=True))).replace(" ± ", "\u00a0±\u00a0")  # spaces that do not break


def markdown(columns: Sequence[Sequence[str]]) -> str:
    padded = [[text.ljust(width(texts)) for text in (texts[0], "-" * width(texts), *texts[1:])] for texts in columns]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def width(texts: Sequence[str]) -> int:
    return max(3, *map(len, texts))


def figure(mean: float, spread: float | None = None) -> str:
    """Three significant digits, or fewer if the spread drowns the last ones: 42.2 ± 1.0, 3.7 ± 1.3, 42 ± 5."""
    if not 1e-4 <= abs(mean) < 1e6:
        return f"{mean:.2g}" if spread is None else f"{mean:.2g} ± {spread:.1g}"
    decimals = 2 - math.floor(math.log10(abs(mean)))
    if spread:
        decimals = min(decimals, -math.floor(math.log10(spread / 3)))  # the spread shows as 3 to 30 in the last place
    decimals = max(decimals, 0)
    return f"{mean:.{decimals}f}" if spread is None else f"{mean:.{decimals}f} ± {spread:.{decimals}f}"
