"""Cases for the shortcuts that are exact on easy data. Each has a structure that a Gaussian draw lacks, or is real.

A released row never changes, since users keep answers to it: its name seeds its draw.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple
from zlib import crc32

import numpy as np

from sparseref.oracle.case import Case
from sparseref.oracle.contract import Values, arguments_of, read_inputs, row_major, takes_alpha
from sparseref.oracle.suite import real
from sparseref.oracle.suite import structures as s

TRIES = {
    "coherent": "atoms in tight bundles",
    "one_bundle": "atoms and samples within two degrees of each other",
    "nearly_dependent": "nearly dependent atoms or codes",
    "slow_decay": "a spectrum that decays slowly",
    "fast_decay": "a spectrum that decays fast",
    "very_fast_decay": "a spectrum that falls by seven digits or more",
    "clusters": "eigenvalues in clusters",
    "low_rank": "a kernel whose rank is hardly above d",
    "non_negative": "non-negative data",
    "far": "data far from the origin",
    "very_far": "data a thousand times its spread from the origin",
    "scales": "features and columns of very different scales",
    "short_atom": "one atom far shorter than the rest",
    "repeats": "features, atoms and samples that repeat",
    "nearly_exact": "samples that a few atoms explain to five digits",
    "one_pick": "a single pick among close rivals",
    "local": "codes that overlap their neighbours and sum to 1",
    "rare_atoms": "almost empty codes, with atoms that few samples use",
    "few_samples": "fewer samples than atoms",
    "crowded": "hundreds of atoms in a plane",
    "dense": "codes of more than a hundred atoms",
    "tiny_penalty": "a tiny penalty",
    "large_penalty": "a large penalty",
    "near_and_far": "samples very near an atom, and very far from all",
    "pixels": "images of digits as atoms and samples",
    "digits": "a state from a fit on digits",
    "digits_rbf": "the RBF kernel of digits",
    "digits_narrow": "a narrow RBF kernel of digits",
    "digits_linear": "the linear kernel of digits",
    "digits_polynomial": "a polynomial kernel of digits",
    "sensors": "a state from a fit on four features, where the atoms crowd",
    "sensors_rbf": "the RBF kernel of four features",
    "sensors_tiny_penalty": "crowded atoms and a tiny penalty",
    "alpha_zero": "alpha = 0",
    "alpha_small": "a small alpha",
    "alpha_large": "a large alpha",
}
ALPHAS = {"alpha_zero": 0, "alpha_small": 0.25, "alpha_large": 6}


class Row(NamedTuple):
    name: str
    draw: Callable[[np.random.RandomState], Values]
    float32: bool  # whether single precision can decide it


def row(name: str, draw: Callable[..., Values], float32: bool = True, **options: object) -> Row:
    return Row(name, partial(draw, **options), float32)


PURSUITS = [
    row("coherent", s.pursuit, data=s.coherent, d=40, K=300, T0=8),
    row("nearly_dependent", s.pursuit, False, data=partial(s.coherent, closest=3e-4), d=24, K=120, T0=10),
    row("slow_decay", s.pursuit, data=partial(s.decaying, ratio=10), d=64, K=1200, T0=24, N=16),
    row("fast_decay", s.pursuit, False, data=partial(s.decaying, ratio=1e4), d=20, K=120, T0=18),
    row("non_negative", s.pursuit, data=s.non_negative, d=48, K=200, T0=10),
    row("far", s.pursuit, data=s.far, d=32, K=120, T0=6),
    row("one_bundle", s.pursuit, data=partial(s.far, distance=50), d=8, K=40, T0=2),
    row("very_far", s.pursuit, False, data=partial(s.far, distance=1000), d=16, K=60, T0=5),
    row("scales", s.pursuit, data=partial(s.scaled, columns=1e8), d=32, K=120, T0=6),
    row("repeats", s.pursuit, data=s.repeating, d=24, K=72, T0=5),
    row("nearly_exact", s.nearly_exact, d=96, K=60, T0=6),
    row("one_pick", s.pursuit, data=s.coherent, d=6, K=200, T0=1, N=200, C=8),
    row("pixels", real.pixels, K=500, N=24, T0=20),
    row("digits", real.latent),
]
STARTS = [
    row("slow_decay", s.spectral, spectrum=s.slow, N=1100, d=60),
    row("fast_decay", s.spectral, spectrum=partial(s.fast, ratio=1e3), N=120, d=24),
    row("very_fast_decay", s.spectral, False, spectrum=s.fast, N=120, d=24),
    row("clusters", s.spectral, spectrum=s.clustered, N=300, d=22),
    row("far", s.spectral, spectrum=s.spiked, N=300, d=16),
    row("low_rank", s.linear, data=s.gaussian, features=7, d=5),
    row("non_negative", s.linear, data=s.non_negative, features=40, d=8),
    row("scales", s.linear, data=partial(s.scaled, rows=3, columns=1e3), features=24, d=6),
    row("repeats", s.linear, data=s.repeating, features=24, d=6),
]
KERNELS = [
    row("digits_rbf", real.start, data="digits", kernel="rbf", d=100),
    row("digits_narrow", real.start, data="digits", kernel="narrow", d=40),
    row("digits_linear", real.start, data="digits", kernel="linear", d=100),
    row("digits_polynomial", real.start, data="digits", kernel="polynomial", d=40),
    row("sensors_rbf", real.start, data="sensors", kernel="rbf", d=60),
]
MRC_FITS = [
    row("digits_rbf", real.mrc_fit, data="digits", kernel="rbf"),
    row("digits_linear", real.mrc_fit, data="digits", kernel="linear"),
    row("sensors_rbf", real.mrc_fit, data="sensors", kernel="rbf"),
]
LASSOS = [
    row("coherent", s.lasso, data=s.coherent, d=24, m=120, lambda_c=0.1),
    row("fast_decay", s.lasso, data=s.decaying, d=32, m=100, lambda_c=0.003, lambda_w=0.01),
    row("very_fast_decay", s.lasso, False, data=partial(s.decaying, ratio=1e5), d=12, m=40, lambda_c=1e-6,
        lambda_w=1e-8),
    row("non_negative", s.lasso, data=s.non_negative, d=32, m=100, lambda_c=0.03, lambda_w=30),
    row("far", s.lasso, data=s.far, d=8, m=48, lambda_c=0.1),
    row("very_far", s.lasso, False, data=partial(s.far, distance=1000), d=4, m=32, lambda_c=0.1, lambda_w=1e-3),
    row("scales", s.lasso, data=partial(s.scaled, columns=1e3), d=12, m=48, lambda_c=0.05),
    row("repeats", s.lasso, data=s.repeating, d=12, m=48, lambda_c=0.1),
    row("crowded", s.lasso, False, data=s.gaussian, d=2, m=300, lambda_c=0.3, n=48),
    row("dense", s.lasso, data=s.gaussian, d=160, m=400, lambda_c=0.004, n=3),
    row("tiny_penalty", s.lasso, data=s.gaussian, d=8, m=40, lambda_c=1e-4, lambda_w=1e-3),
    row("large_penalty", s.near_and_far, d=6, m=40, lambda_c=100),
    row("near_and_far", s.near_and_far, d=10, m=60, lambda_c=0.02),
    row("digits", real.lcc_fit, data="digits", n=32),
    row("sensors", real.lcc_fit, data="sensors", n=96),
]
LCC_FITS = [
    row("digits", real.lcc_fit, data="digits"),
    row("sensors", real.lcc_fit, data="sensors"),
    row("sensors_tiny_penalty", real.lcc_fit, False, data="sensors", lambda_c=1e-4, lambda_r=1e-6),
]


def fits(draw: Callable[..., Values]) -> list[Row]:
    tiny: Values = {"lambda_c": 1e-3, "nu": 1e-3, "lambda_r": 1e-3}
    none: Values = {"lambda_c": 1e-9, "nu": 0, "lambda_r": 1e-9}
    return [
        row("slow_decay", draw, codes=s.decaying, m=120, n=400, **tiny),
        row("fast_decay", draw, False, codes=partial(s.decaying, ratio=1e4), m=300, n=700, **none),
        row("nearly_dependent", draw, False, codes=partial(s.coherent, closest=1e-4), m=40, n=200, **none),
        row("local", draw, codes=s.local, m=60, n=600, **tiny),
        row("far", draw, codes=s.far, m=16, n=200, offset=100),
        row("scales", draw, codes=s.scaled, m=24, n=200, **tiny),
        row("short_atom", draw, False, codes=s.one_short_atom, m=24, n=200),
        row("repeats", draw, codes=s.repeating, m=24, n=200, nu=0.1),
        row("rare_atoms", draw, codes=s.rare, m=80, n=400, nu=0.01),
        row("few_samples", draw, codes=s.gaussian, m=80, n=24, nu=0.1),
        row("large_penalty", draw, codes=s.non_negative, m=24, n=100, lambda_c=100, nu=1e3, lambda_r=1e3),
    ]


ROWS = {
    "omp": PURSUITS,
    "mrc_init": STARTS + KERNELS,
    "mrc_code": PURSUITS,
    "mrc_dictionary": fits(s.dictionary) + MRC_FITS,
    "mrc_transform": STARTS + MRC_FITS,
    "mrc_residuals": PURSUITS,
    "lcc_code": LASSOS,
    "lcc_supervised_code": LASSOS,
    "lcc_basis": fits(s.fit) + LCC_FITS,
    "ridge": fits(s.fit) + LCC_FITS,
    "printed_init": STARTS[1:] + KERNELS[:3],
    "printed_transform": STARTS[1:] + MRC_FITS,
    "l1_code": [
        *(each for each in PURSUITS if each.name in ("coherent", "non_negative", "repeats")),
        row("digits", real.latent, N=1),  # FISTA takes seconds for each class
    ],
}


class Hard(NamedTuple):
    """All that determines a hard case, which is drawn only when it is needed."""

    step: str
    structure: str

    @property
    def name(self) -> str:
        return f"{self.step}_hard_{self.structure}"

    @property
    def row(self) -> Row:
        """Those with an α of their own are drawn as the step's first."""
        rows = ROWS[self.step]
        if self.structure in ALPHAS:
            return rows[0]
        return next(each for each in rows if each.name == self.structure)

    @property
    def float32(self) -> bool:
        return self.row.float32

    def case(self) -> Case:
        values = self.row.draw(np.random.RandomState(crc32(self.structure.encode())))
        if self.structure in ALPHAS:
            values["alpha"] = ALPHAS[self.structure]
        inputs = read_inputs(self.step, {name: values[name] for name in arguments_of(self.step, values)})
        return Case(self.step, row_major(inputs), name=self.name, catches=TRIES[self.structure], float32=self.float32)


def hard_recipes(steps: Mapping[str, object], precision: str = "float64") -> list[Hard]:
    """Those that `precision` can decide, for these steps. They set α only for a function whose signature names it."""
    found = []
    for step, function in steps.items():
        structures = [each.name for each in ROWS[step]]
        if takes_alpha(step, function):
            structures += ALPHAS
        found += [Hard(step, structure) for structure in structures]
    return [each for each in found if each.float32 or precision == "float64"]
