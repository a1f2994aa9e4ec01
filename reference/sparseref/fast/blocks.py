"""Work on many samples is cut into blocks, which bounds its memory and keeps it in the CPU's cache."""


def slices(n: int, size: int) -> list[slice]:
    """0, ..., n − 1 in blocks of `size`, of which the last may be shorter."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]
