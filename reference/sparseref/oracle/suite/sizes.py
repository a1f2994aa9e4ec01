"""The sizes of a drawn case. Half of the cases are small. In the others, one or two *leading* sizes are large."""

from collections.abc import Mapping
from itertools import combinations

from numpy.random import RandomState

from sparseref.oracle.contract import STEPS, letters_of

# The most that a size is in a small case, and in any case.
SMALL = {"N": 160, "n": 160, "K": 48, "m": 48, "d": 40, "T0": 10, "C": 8, "q": 8}
LARGE = {"N": 2**16, "n": 2**16, "K": 2**11, "m": 2**11, "d": 2**13, "T0": 2**7, "C": 2**9, "q": 2**10}
KERNEL_SMALL = SMALL | {"N": 100, "d": 16}
KERNEL_LARGE = LARGE | {"N": 2**11, "d": 2**8}
OFFSETS = (0, 0, 0, 1, 1, -1)  # from a round number
TINY = 4  # a size is not lowered below this to save time, since still smaller cases hide many bugs

# The work that a case may take. The unit is about a microsecond of our fast steps and their judge.
HEAVY_EVERY = 20
HEAVY_WORK = 150_000
MEDIUM_WORKS = (5_000, 5_000, 10_000, 25_000)
# Code often changes its method beyond some number of samples, or some size of the codes. Slow ports pay for such
# cases, so they are few: two in so many.
GIANT_EVERY = 200
GIANT_SAMPLES = 100_000
GIANT_KERNELS = {"mrc_init": 2**12, "printed_init": 2**11, "mrc_transform": 2**11, "printed_transform": 2**11}
GIANT_CODES = 2**22  # entries


def drawn_sizes(rng: RandomState, step: str, index: int) -> dict[str, int]:
    letters = letters_of(step)
    takes_kernel = "K" in STEPS[step][0]
    small = KERNEL_SMALL if takes_kernel else SMALL
    large = KERNEL_LARGE if takes_kernel else LARGE
    giant = giant_sizes(rng, step, index % GIANT_EVERY)
    if giant:
        return giant
    turn, place = divmod(index, HEAVY_EVERY)
    groups = leading_groups(letters)
    if place == HEAVY_EVERY - 1:
        leaders = groups[turn % len(groups)]
        budget = HEAVY_WORK
        sizes = {letter: log_uniform(rng, 3, small[letter]) for letter in letters}
        sizes |= {letter: log_uniform(rng, large[letter] / 4, large[letter]) for letter in leaders}
    else:
        leaders = groups[rng.randint(len(groups))] if index % 2 else ()
        budget = MEDIUM_WORKS[rng.randint(len(MEDIUM_WORKS))]
        sizes = {letter: log_uniform(rng, 1, small[letter]) for letter in letters}
        sizes |= {letter: log_uniform(rng, small[letter], large[letter]) for letter in leaders}
    sizes = affordable(step, sizes, leaders, budget)
    whole = {letter: near_round_number(rng, size) for letter, size in sizes.items()}
    return coinciding(rng, step, with_room(step, whole, leaders), budget)


def giant_sizes(rng: RandomState, step: str, place: int) -> dict[str, int] | None:
    """The sizes of the last two cases in each stretch of the search, whose other sizes are tiny."""
    letters = letters_of(step)
    samples = "N" if "N" in letters else "n"
    atoms = "K" if "K" in letters else "m"
    if place < GIANT_EVERY - 2:
        return None
    sizes = {letter: int(rng.randint(3, 6)) for letter in letters}
    excess = 1.01 + rng.random_sample() / 20
    if place == GIANT_EVERY - 1:
        most = GIANT_KERNELS.get(step, GIANT_SAMPLES)
        return sizes | {samples: int(excess * most)}
    if not is_coder(step):
        return None
    sizes[atoms] = int(rng.randint(300, 500))
    return sizes | {samples: int(excess * GIANT_CODES / sizes[atoms])}


def is_coder(step: str) -> bool:
    return bool(STEPS[step][1].keys() & {"X", "S", "R"})


def leading_groups(letters: list[str]) -> list[tuple[str, ...]]:
    """The sizes that are large together: each alone, and pairs of the matrices' sides."""
    sides = [letter for letter in letters if letter not in ("T0", "C", "q")]
    return [*combinations(letters, 1), *combinations(sides, 2)]


def log_uniform(rng: RandomState, low: float, high: float) -> float:
    return float(low * ((high + 1) / low) ** rng.random_sample())


def affordable(step: str, sizes: dict[str, float], leaders: tuple[str, ...], budget: float) -> dict[str, float]:
    """Lowers the other sizes, and then the leaders, until the work is within the budget."""
    def cost(sizes: dict[str, float]) -> float:
        return work(step, with_room(step, {letter: int(size) for letter, size in sizes.items()}, leaders))

    while cost(sizes) > budget:
        current = cost(sizes)
        lowered = {letter: sizes | {letter: 0.8 * size} for letter, size in sizes.items() if size > TINY}
        helpful = [letter for letter in lowered if letter not in leaders and cost(lowered[letter]) < 0.95 * current]
        if helpful:
            sizes = min((lowered[letter] for letter in helpful), key=cost)
        else:
            sizes = sizes | {letter: 0.8 * sizes[letter] for letter in leaders or lowered}
    return sizes


def with_room(step: str, sizes: dict[str, int], leaders: tuple[str, ...]) -> dict[str, int]:
    """Raises the sizes without which a leader would not matter, or the case would not be possible."""
    sizes = sizes.copy()
    if "C" in sizes:
        sizes["C"] = max(sizes["C"], 2)
    if "C" in leaders:
        sizes["K"] = max(sizes["K"], sizes["C"])
    if "T0" in leaders:
        sizes["d"] = max(sizes["d"], sizes["T0"] + TINY)
        sizes["K"] = max(sizes["K"], 2 * sizes["T0"])
    if "K" in STEPS[step][0]:
        sizes["N"] = max(sizes["N"], sizes["d"])
    return sizes


def near_round_number(rng: RandomState, size: float) -> int:
    """Often a size that a tile or a batch divides, or one next to it."""
    whole = max(int(size), 1)
    power_of_two = 2 ** (whole.bit_length() - 1)
    power_of_ten = 10 ** (len(str(whole)) - 1)
    units = [1, 1, 1, power_of_two, power_of_two, power_of_two // 2, power_of_two // 2, power_of_ten]
    unit = units[rng.randint(len(units))]
    offset = OFFSETS[rng.randint(len(OFFSETS))]
    if unit == 1 or whole < TINY:
        return whole
    return int(round(whole / unit) * unit + offset)


def coinciding(rng: RandomState, step: str, sizes: dict[str, int], budget: float) -> dict[str, int]:
    """At times two sizes are equal, which confuses code that tells rows from columns by their number."""
    letters = list(sizes)
    source, target = (letters[i] for i in rng.permutation(len(letters))[:2])
    equal = with_room(step, sizes | {target: sizes[source]}, ())
    is_small = max(sizes[source], sizes[target]) <= SMALL["N"]
    return equal if rng.randint(3) == 0 and is_small and work(step, equal) <= budget else sizes


def work(step: str, sizes: Mapping[str, int]) -> float:
    """A rough count of what it takes to draw, solve and judge a case."""
    samples = sizes.get("N", sizes.get("n", 1))
    atoms = sizes.get("K", sizes.get("m", 0))
    d, C, q = (sizes.get(letter, 0) for letter in ("d", "C", "q"))
    entries = (samples + atoms) * (d + q) + samples * atoms
    if step in ("mrc_init", "printed_init"):
        return samples * samples * (0.05 + min(samples, 1000) / 8000 + d / 500)
    if step in ("mrc_transform", "printed_transform"):
        return samples * samples * (0.15 + min(samples, 1000) / 8000 + d / 500) + entries / 10 + 100 * C
    if step == "mrc_dictionary":
        return entries / 10 + 400 * min(C, atoms) + atoms * atoms * (samples + atoms) / (1000 * C) + C * entries / 300
    if step in ("lcc_basis", "ridge"):
        return entries / 6 + atoms * atoms * (samples + atoms) / 1000 + q * (100 + atoms * samples / 300)
    picks = min(sizes.get("T0", 10), d + q, atoms)
    if step == "l1_code":
        return 2 * entries + min(samples, 200) * (300 + 3 * atoms * picks) + C * C * d * atoms / 10
    if step in ("lcc_code", "lcc_supervised_code"):
        return entries / 8 + samples * atoms * (picks / 30 + (d + q) / 500) + atoms * atoms / 40
    pursuit = entries / 12 + samples * picks * (atoms + 2 * picks) / 100 + atoms * atoms / 40 + 150 * picks
    return pursuit + min(C, atoms) * (500 + 100 * picks + samples * d / 50)
