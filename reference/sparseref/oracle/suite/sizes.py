"""The sizes of a drawn case. Many cases are small. In the others, one or two *leading* sizes are large."""

from collections.abc import Mapping
from itertools import combinations, product

from numpy.random import RandomState

from sparseref.oracle.contract import STEPS, letters_of
from sparseref.oracle.suite.dealer import Dealer

# The most that a size is in a small case, and in any case.
SMALL = {"N": 160, "n": 160, "K": 48, "m": 48, "d": 40, "T0": 10, "C": 8, "q": 8}
LARGE = {"N": 2**16, "n": 2**16, "K": 2**11, "m": 2**11, "d": 2**13, "T0": 2**7, "C": 2**9, "q": 2**10}
KERNEL_SMALL = SMALL | {"N": 100, "d": 16}
KERNEL_LARGE = LARGE | {"N": 2**11, "d": 2**8}
LEAST_SIZES = (1, 1, 2, 3, 3)  # a size of 1 shows some bugs, but hides most
OFFSETS = (0, 0, 0, 1, 1, -1)  # from a round number
TINY = 4  # a size is not lowered below this to save time, since still smaller cases hide many bugs

# The work that a case may take. The unit is about a microsecond of our fast steps and their judge.
USUAL_WORKS = (2_500, 4_000, 7_000, 12_000)
HEAVY_WORK = 50_000
PRINTED = {"printed_init": "mrc_init", "printed_transform": "mrc_transform"}
HEAVY_EVERY = 14  # cases, so that each group of leading sizes is heavy once in a stretch

# Code often changes its method beyond some number of samples, or some size of the codes. Slow ports pay dearly for
# such cases, so they are only the last two in each stretch of the search.
STRETCH = 120
GIANT_SAMPLES = {
    "omp": 2**16,
    "mrc_init": 3 * 2**10,
    "mrc_code": 2**16,
    "mrc_dictionary": 2**17,
    "mrc_transform": 2**11,
    "mrc_residuals": 2**16,
    "lcc_code": 2**16,
    "lcc_supervised_code": 2**16,
    "lcc_basis": 2**18,
    "ridge": 2**18,
    "printed_init": 2**10,
    "printed_transform": 2**10,
    "l1_code": 2**16,
}
GIANT_CODES = (2**9 + 1, 2**13)  # atoms and samples
WITH_GIANT_CODES = ("omp", "mrc_code", "mrc_residuals", "lcc_code")


def drawn_sizes(dealer: Dealer, rng: RandomState) -> dict[str, int]:
    step = dealer.step
    if is_giant(dealer):
        is_last = dealer.index % STRETCH == STRETCH - 1
        return with_giant_samples(rng, step) if is_last else with_giant_codes(rng, step)

    letters = letters_of(step)
    takes_kernel = "K" in STEPS[step][0]
    small = KERNEL_SMALL if takes_kernel else SMALL
    large = KERNEL_LARGE if takes_kernel else LARGE
    groups = leading_groups(letters)
    if dealer.index % HEAVY_EVERY == HEAVY_EVERY - 1:
        leaders = groups[dealer.index // HEAVY_EVERY % len(groups)]
        budget = HEAVY_WORK
        sizes = {letter: log_uniform(rng, 3, small[letter]) for letter in letters}
        sizes |= {letter: log_uniform(rng, large[letter] / 4, large[letter]) for letter in leaders}
    else:
        samples = (sample_letter(step),)  # batches and tiles mostly run along them, so they lead more often
        leaders = dealer.dealt("leaders", [samples, samples, *groups], chance=0.55) or ()
        budget = USUAL_WORKS[rng.randint(len(USUAL_WORKS))]
        least = LEAST_SIZES[rng.randint(len(LEAST_SIZES))]
        sizes = {letter: log_uniform(rng, least, small[letter]) for letter in letters}
        sizes |= {letter: log_uniform(rng, small[letter], large[letter]) for letter in leaders}
    sizes = affordable(step, sizes, leaders, budget)
    whole = {letter: near_round_number(dealer, letter, size) for letter, size in sizes.items()}
    return coinciding(dealer, with_room(step, whole, leaders), budget)


def sample_letter(step: str) -> str:
    return "N" if "N" in letters_of(step) else "n"


def is_giant(dealer: Dealer) -> bool:
    giants = 2 if dealer.step in WITH_GIANT_CODES else 1
    return dealer.index % STRETCH >= STRETCH - giants


def tiny_sizes(rng: RandomState, step: str) -> dict[str, int]:
    return {letter: int(rng.randint(TINY - 1, TINY + 2)) for letter in letters_of(step)}


def with_giant_samples(rng: RandomState, step: str) -> dict[str, int]:
    """One sample more than a round number, so that batches of a power of two leave one over."""
    return tiny_sizes(rng, step) | {sample_letter(step): GIANT_SAMPLES[step] + 1}


def with_giant_codes(rng: RandomState, step: str) -> dict[str, int]:
    """The samples are a power of two, and so a batch of any smaller power leaves none over."""
    atom_letter = "K" if "K" in letters_of(step) else "m"
    atoms, samples = GIANT_CODES
    return tiny_sizes(rng, step) | {atom_letter: atoms, sample_letter(step): samples}


def leading_groups(letters: list[str]) -> list[tuple[str, ...]]:
    """The sizes that are large together: each alone, and pairs of the matrices' sides."""
    sides = [letter for letter in letters if letter not in ("T0", "C", "q")]
    return [*combinations(letters, 1), *combinations(sides, 2)]


def log_uniform(rng: RandomState, low: float, high: float) -> float:
    return float(low * ((high + 1) / low) ** rng.random_sample())


def affordable(step: str, sizes: dict[str, float], leaders: tuple[str, ...], budget: float) -> dict[str, float]:
    """Lowers the other sizes, and then the leaders, until the work is within the budget or all are tiny."""
    def cost(sizes: dict[str, float]) -> float:
        return work(step, with_room(step, {letter: int(size) for letter, size in sizes.items()}, leaders))

    while cost(sizes) > budget and max(sizes.values()) > TINY:
        current = cost(sizes)
        lowered = {letter: sizes | {letter: 0.8 * size} for letter, size in sizes.items() if size > TINY}
        helpful = [letter for letter in lowered if letter not in leaders and cost(lowered[letter]) < 0.95 * current]
        if helpful:
            sizes = min((lowered[letter] for letter in helpful), key=cost)
        else:
            large_leaders = [letter for letter in leaders if letter in lowered]
            sizes = sizes | {letter: 0.8 * sizes[letter] for letter in large_leaders or lowered}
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


def near_round_number(dealer: Dealer, letter: str, size: float) -> int:
    """Often a size that a tile or a batch divides, or one next to it."""
    whole = max(int(size), 1)
    power_of_two = 2 ** (whole.bit_length() - 1)
    power_of_ten = 10 ** (len(str(whole)) - 1)
    units = [power_of_two, power_of_two, power_of_two // 2, power_of_ten, power_of_ten]
    rounding = dealer.dealt(f"rounding of {letter}", list(product(units, OFFSETS)), chance=0.75)
    if rounding is None or whole < TINY:
        return whole
    unit, offset = rounding
    return int(round(whole / unit) * unit + offset)


def coinciding(dealer: Dealer, sizes: dict[str, int], budget: float) -> dict[str, int]:
    """At times two sizes are equal, which confuses code that tells rows from columns by their number."""
    pair = dealer.dealt("equal sizes", list(combinations(sizes, 2)), chance=0.4)
    if pair is None:
        return sizes
    smaller, larger = sorted(sizes[letter] for letter in pair)
    raised = with_room(dealer.step, sizes | dict.fromkeys(pair, larger), ())
    if work(dealer.step, raised) <= budget and all(larger <= LARGE[letter] for letter in pair):
        return raised
    if larger > SMALL["N"]:  # a leader, which must stay large
        return sizes
    return with_room(dealer.step, sizes | dict.fromkeys(pair, smaller), ())


def work(step: str, sizes: Mapping[str, int]) -> float:
    """A rough count of what it takes to draw, solve and judge a case.

    Its factors were fitted to timings once. They now only define the drawn cases, and so they must not change.
    """
    samples = sizes.get("N", sizes.get("n", 1))
    atoms = sizes.get("K", sizes.get("m", 0))
    d = sizes.get("d", 0)
    C = sizes.get("C", 0)
    q = sizes.get("q", 0)
    entries = (samples + atoms) * (d + q) + samples * atoms
    if step in PRINTED:  # few port them, so they get less time
        return 3 * work(PRINTED[step], sizes)
    if step == "mrc_init":
        return samples * samples * (0.1 + samples / 6000 + d / 500) + 2 * d * d
    if step == "mrc_transform":
        return samples * samples * (0.25 + samples / 6000 + d / 500) + 3 * d * d + entries / 4 + 300 * C
    if step == "mrc_dictionary":
        return entries / 10 + 400 * min(C, atoms) + atoms * atoms * (samples + atoms) / (1000 * C) + C * entries / 300
    if step in ("lcc_basis", "ridge"):
        return entries / 6 + atoms * atoms * (samples + atoms) / 1000 + q * (100 + atoms * samples / 300)
    picks = min(sizes.get("T0", 10), d + q, atoms)
    if step == "l1_code":
        return 2 * entries + min(samples, 200) * (300 + 3 * atoms * picks) + C * C * d * atoms / 10
    if step in ("lcc_code", "lcc_supervised_code"):
        ties = 5 * samples + atoms * min(d, atoms)  # tied codes are solved one by one
        return ties + entries / 8 + samples * atoms * (picks / 30 + (d + q) / 500) + atoms * atoms / 40
    pursuit = entries / 12 + samples * picks * (atoms + 2 * picks) / 100 + atoms * atoms / 40 + 150 * picks
    return pursuit + min(C, atoms) * (500 + 100 * picks + samples * d / 50)
