"""What serves the caller: `fit` and `predict`, their checks, and the table of steps. None of it is in the paper."""
