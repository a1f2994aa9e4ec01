"""Show the package's live source in a notebook, so that the code on the page cannot drift from the code that runs."""

import inspect
from collections.abc import Callable
from typing import Any

__all__ = ["show"]


class Source(str):
    """Python source, which Jupyter displays with its colours."""

    def _repr_markdown_(self) -> str:
        return f'<div style="font-size: 86%">\n\n```python\n{self}```\n\n</div>'  # so that a long line does not wrap


def show(*functions: Callable[..., Any]) -> Source:
    """The source of these functions or classes, under their modules' names. Make this the last line of a cell."""
    return Source("\n\n".join(f"# {f.__module__}\n{inspect.getsource(f)}" for f in functions))
