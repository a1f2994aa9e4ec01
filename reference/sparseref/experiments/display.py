"""Numbers and tables, written for a reader: in a console and in a notebook."""

import math
import re
from collections.abc import Sequence

WIDTH = 100  # characters that a console or a notebook shows without wrapping


class Table(str):
    """Rows of text, the heading first. Printed, it is Markdown in narrow parts. A notebook draws it as one table."""

    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]]) -> "Table":
        printed = [[on_one_line(text).replace("|", r"\|") for text in row] for row in rows]
        names, *columns = zip(*printed, strict=True)
        parts = [[names, *columns[:1]]]
        for column in columns[1:]:
            widened = sum(width(texts) + len(" | ") for texts in [*parts[-1], column])
            if widened >= WIDTH:
                parts.append([names])
            parts[-1].append(column)
        table = cls("\n\n".join(map(markdown, parts)))
        table.rows = rows
        return table

    def _repr_markdown_(self) -> str:
        rows = [[as_markdown(text) for text in row] for row in self.rows]
        columns = list(zip(*rows, strict=True))
        return markdown(columns).replace(" ± ", "\u00a0±\u00a0")  # spaces that do not break


def on_one_line(text: str) -> str:
    """The text, with line breaks and a terminal's control codes spelt out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def as_markdown(text: str) -> str:
    """Markdown that shows this very text. A dollar sign gets an element of its own, where no formula can begin."""
    escaped = re.sub(r"[\\`*_~\[\]<>&|]", r"\\\g<0>", on_one_line(text))
    return escaped.replace("$", "<span>&#36;</span>")


def markdown(columns: Sequence[Sequence[str]]) -> str:
    padded = []
    for texts in columns:
        heading, *entries = texts
        size = width(texts)
        padded.append([text.ljust(size) for text in (heading, "-" * size, *entries)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def width(texts: Sequence[str]) -> int:
    return max(len("---"), *map(len, texts))


def figure(mean: float, spread: float | None = None) -> str:
    """Three significant digits, or fewer if the spread drowns the last ones: 42.2 ± 1.0, 3.7 ± 1.3, 42 ± 5."""
    if not 1e-4 <= abs(mean) < 1e6:
        return f"{mean:.2g}" if spread is None else f"{mean:.2g} ± {spread:.1g}"
    decimals = 2 - math.floor(math.log10(abs(mean)))
    if spread:
        decimals = min(decimals, -math.floor(math.log10(spread / 3)))  # the spread shows as 3 to 30 in the last place
    decimals = max(decimals, 0)
    return f"{mean:.{decimals}f}" if spread is None else f"{mean:.{decimals}f} ± {spread:.{decimals}f}"
