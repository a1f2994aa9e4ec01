"""Cases whose data has the structure that shortcuts overlook."""

from collections.abc import Iterator

from sparseref.oracle.case import Case
from sparseref.oracle.suite.generated import recipes


def cases(step: str, single: bool, alpha: bool) -> Iterator[Case]:
    """With `single`, only those that float32 can decide. With `alpha`, also those that pass an α of their own."""
    for name, value in (("small", 0.25), ("large", 6.0)) if alpha else ():
        inputs = recipes(step)[0].inputs(0) | {"alpha": value}
        yield Case(step, inputs, name=f"{step}_hard_{name}_alpha", catches=f"alpha = {value}")
