"""The Max Residual Classifier as an estimator."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from sparseref import fast, mrc
from sparseref.estimators import mrc_sizes as sizes
from sparseref.estimators.base import Callback, Classifier, Progress, Transformer
from sparseref.estimators.mrc_kernel import SINGLE_PRECISION, Kernel
from sparseref.estimators.rows import ordinary_rows
from sparseref.estimators.storage import Fields, Storable
from sparseref.estimators.validation import encode_labels
from sparseref.fast.mrc import objective_terms
from sparseref.mrc import variants
from sparseref.mrc.atoms import unused
from sparseref.mrc.interface.arguments import atom_counts
from sparseref.mrc.interface.steps import with_alpha
from sparseref.mrc.train import State, class_residuals, train
from sparseref.mrc.transform import transformation
from sparseref.plumbing.arrays import Labels, Matrix, dense
from sparseref.plumbing.backend import Adapted, Step, given, no_steps, resolve
from sparseref.plumbing.checks import as_generator, check_choice, check_integer, check_real, warn
from sparseref.solvers.fista import fista
from sparseref.solvers.omp import lengths

FAST = mrc.Steps.of(fast)
BLOCK_FLOATS = 2**23  # the most kernel values, or codes, that a prediction holds at once
TIE = 1e-12           # squared residuals within this fraction of ‖z‖² differ by rounding alone
FAR = 1e-12           # an RBF kernel value that is lost in the rounding of the training kernel's diagonal
UNEXPLAINED = 1e-6    # a class that explains less than this share of κ(x, x) has no claim on x
UNDERFLOW = 1e-290    # a smaller square has lost its digits
VANISHING = 1e-2      # a squared residual below this share of ‖z‖² leaves little to tell classes by
CHECKED = 200         # about so many training samples are classified after a fit, to see whether residuals tie


class MaxResidualClassifier(Classifier, Transformer, Storable):
    """The Max Residual Classifier of Nguyen and Patel. Rows are samples. A size left at None follows the data.

    n_components    d, the dimension of the latent space; at most the rank of the kernel matrix
    n_atoms         K_c: one number, or one for each class in sorted order
    n_nonzero       T0, the most atoms in a code
    kernel          "rbf", "linear", "poly", "precomputed", or a function (X1, X2) -> (len(X1), len(X2)) matrix
    degree, gamma, coef0    as in (gamma x·y + coef0)^degree and exp(−gamma ‖x − y‖²)
    max_iter, tol   stop after max_iter iterations, or when the objective changes by less than the fraction tol
    backend         "fast", "literal", or an object with some of the steps
    alpha           α of (19) to (28), the price of another class's atoms. None is C / (C − 1), and 0 is plain OMP.
    init            "samples" draws each atom from its class; "random" is Figure 1 as printed
    transform_step  "constrained" keeps WWᵀ = I; "printed" is Figure 1 as printed; "fixed" keeps the starting A
    l1_penalty      a number selects ℓ1 codes by FISTA, with that weight on ‖x‖₁, in place of the limit T0
    test_codes      "separate" is equation (3), "collaborative" is (4)
    verbose         True, False, or "auto", which shows progress once a fit has taken ten seconds

    `fit` sets `classes_`, `A_` (N, d), `D_` (d, K) with unit atoms, `atom_labels_`, `W_` (d, n) if the kernel is
    linear, the sizes `n_components_`, `n_atoms_`, `n_nonzero_` and `gamma_`, `n_iter_`, and `history_`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        n_atoms: Any = None,
        n_nonzero: int | None = None,
        kernel: Any = "rbf",
        degree: int = 4,
        gamma: float | None = None,
        coef0: float = 1.0,
        max_iter: int = 10,
        tol: float = 0.0,
        backend: Any = "fast",
        random_state: Any = 0,
        *,
        alpha: float | None = None,
        init: str = "samples",
        transform_step: str = "constrained",
        l1_penalty: float | None = None,
        test_codes: str = "separate",
        verbose: bool | str = "auto",
    ) -> None:
        self.n_components = n_components
        self.n_atoms = n_atoms
        self.n_nonzero = n_nonzero
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.max_iter = max_iter
        self.tol = tol
        self.backend = backend
        self.random_state = random_state
        self.alpha = alpha
        self.init = init
        self.transform_step = transform_step
        self.l1_penalty = l1_penalty
        self.test_codes = test_codes
        self.verbose = verbose

    def residuals(self, X: Any) -> Matrix:
        """(n, C): the squared residual of each row of X on each class's dictionary.

        The smallest wins. Where they tie, or no class explains the row, the nearest training sample decides.
        """
        return np.hstack([R for _, _, R in self._as_fitted()._residual_blocks(self._samples(X))]).T

    def _scores(self, X: Matrix) -> Matrix:
        blocks = []
        for rows, Z, R in self._residual_blocks(X):
            energy, best = np.sum(Z**2, axis=0), R.min(axis=0)
            diagonal = getattr(self, "_diagonal_", float(self.kernel == "rbf"))
            tied = (R == best) | (np.abs(energy - best) < max(UNEXPLAINED * diagonal, UNDERFLOW))
            if hasattr(self, "_training_") and tied.sum(axis=0).max() > 1:
                self._recall_training()
            blocks.append(self._untied(rows, -R.T, tied.T))
        return np.vstack(blocks)

    def _recall_training(self) -> None:
        """Make the training samples the landmarks. Files of format 1 lack their labels: take the model's own."""
        self._landmarks_ = self._training_
        if not hasattr(self, "_landmark_labels_"):
            self._landmark_labels_ = np.hstack([R.argmin(axis=0) for _, _, R in self._residual_blocks(self._training_)])

    def _distances(self, X: Matrix) -> Matrix:
        return -X if self.kernel == "precomputed" else super()._distances(X)

    def _residual_blocks(self, X: Matrix) -> Iterator[tuple[Matrix, Matrix, Matrix]]:
        """A few rows of X at a time, with their latent vectors and their residuals."""
        steps, model = self._steps(), mrc.Model(self._map(), None, self.D_, None, self.atom_labels_, self.n_nonzero_)
        for rows, K in self._kernel_blocks(X):
            Z, R = class_residuals(steps, model, K)
            yield rows, Z, without_rounding(R, Z)

    def _width(self) -> int:
        return self.n_components_

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        return (self._map().T @ K for _, K in self._kernel_blocks(X))

    def _map(self) -> Matrix:
        """A of (31). A linear model has Wᵀ in its place, and the samples themselves in place of kernel values."""
        return self.W_.T if self.kernel == "linear" else self.A_

    def _kernel_blocks(self, X: Matrix) -> Iterator[tuple[Matrix, Matrix]]:
        size, far = max(1, BLOCK_FLOATS // max(len(self.A_), self.D_.shape[1])), 0
        for rows in np.split(X, range(size, len(X), size)):
            K = rows.T if self.kernel == "linear" else self._kernel(X).values(rows)
            if self.kernel in ("rbf", "precomputed"):
                far += int(np.count_nonzero(K.max(axis=0) < FAR if self.kernel == "rbf" else ~K.any(axis=0)))
            yield rows, K
        if far:
            warn(f"{far} of {len(X)} samples are far from all training data: the kernel says nothing about them, so "
                 f"they get {'the commonest' if self.kernel == 'precomputed' else 'the nearest'} class")

    def _kernel(self, X: Matrix) -> Kernel:
        """X stands in for the training samples where the model keeps none."""
        return Kernel(self.kernel, getattr(self, "_training_", X), self.degree, getattr(self, "gamma_", 0), self.coef0)

    def _steps(self) -> mrc.Steps:
        """The backend's steps, with the variants that the arguments select."""
        places: dict[str, str] = {}  # a place in the loop, and the step that takes it
        if self.transform_step == "printed":
            places.update(mrc_init="printed_init", mrc_transform="printed_transform")
        if self.l1_penalty is not None:
            places.update(mrc_code="l1_code")
        if self.test_codes == "collaborative":
            places.update(mrc_residuals="omp")
        steps = resolve(self.backend, FAST, variants=places.values())
        if (own := given(self.backend).keys()) and own <= places.keys():
            raise no_steps(self.backend, places.values())
        steps = with_alpha(steps._replace(**{at: getattr(steps, name) for at, name in places.items()}), self.alpha)

        if (lam := self.l1_penalty) is not None:
            steps = steps._replace(mrc_code=partial(steps.mrc_code, lam=lam),
                                   mrc_residuals=partial(variants.l1_residuals, lam=lam))
        if self.test_codes == "collaborative":
            omp = steps.omp
            code = partial(fista, lam=lam) if lam else lambda D, Z: dense(omp(D=D, Z=Z, T0=self.n_nonzero_))
            steps = steps._replace(mrc_residuals=partial(variants.collaborative_residuals, code=code))
        if self.transform_step == "fixed":
            steps = steps._replace(mrc_transform=variants.fixed_transform)
        return steps._replace(mrc_atoms=variants.random_atoms) if self.init == "random" else steps

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        self.classes_, labels = encode_labels(y, len(X))
        self._check_arguments()
        steps, progress, rng = self._steps(), Progress(self, callback), as_generator(self.random_state)
        C = len(self.classes_)
        d = int(self.n_components or min(sizes.default_components(C), len(X)))
        if d > len(X):
            raise ValueError(f"n_components = {d} exceeds the rank of a kernel matrix of {len(X)} samples")
        counts = atom_counts(sizes.default_atoms(np.bincount(labels)) if self.n_atoms is None else self.n_atoms, C)
        T0 = int(self.n_nonzero or sizes.default_nonzero(d))
        sizes.refuse_hopeless(steps, self.kernel, X.shape, d, counts, T0, self.max_iter)

        self.n_atoms_ = np.array(counts)
        if self.n_atoms is None and (rows := sizes.prototypes(X, labels)) is not None:
            self.n_atoms_ = np.clip(np.bincount(labels[rows], minlength=C), 1, counts)
            steps = drawing_from(rows, steps)
        self.atom_labels_ = np.repeat(np.arange(C), self.n_atoms_)
        self._choose_kernel(X, labels)
        K, diagonal, d = self._kernel(X).operator(d, asked=self.n_components is not None)
        self._diagonal_ = float(diagonal[0]) if np.ptp(diagonal) < SINGLE_PRECISION * diagonal[0] else 0.0  # κ(x, x)
        self.n_components_, self.n_nonzero_ = d, int(self.n_nonzero or sizes.default_nonzero(d))

        for state in islice(train(steps, K, labels, d, self.atom_labels_, self.n_nonzero_, rng), 1, None):
            if progress.done(self._adopt(state, X, labels)):
                break
        self._warn_of_ties(steps, state, labels, checked=rng.permutation(len(X))[:CHECKED])

    def _adopt(self, state: State, X: Matrix, labels: Labels) -> dict[str, float]:
        """Take an iteration's state as the model, and return its row of `history_`."""
        # Rounding decides the signs of eigenvectors. Make each latent coordinate's largest value positive instead.
        signs = np.copysign(1, state.Z.max(axis=1) + state.Z.min(axis=1))
        self.A_ = state.A * signs
        self.D_ = signs[:, None] * state.D / lengths(state.D)
        if self.kernel == "linear":
            self.W_ = transformation(X.T, self.A_)
        terms = objective_terms(state.Z, labels, state.D, self.atom_labels_, state.X, self.alpha)
        return {**terms, "redrawn_atoms": int(unused(state.X).sum())}

    def _warn_of_ties(self, steps: mrc.Steps, state: State, labels: Labels, checked: Labels) -> None:
        """Small residuals of the training samples do no harm as long as they name the right class."""
        if self.l1_penalty is not None and unused(state.X).all():
            warn(f"l1_penalty = {self.l1_penalty:g} is so large that every code is zero")
            return
        Z, D = state.Z[:, checked], state.D / lengths(state.D)
        R = without_rounding(steps.mrc_residuals(Z=Z, D=D, atom_labels=self.atom_labels_, T0=self.n_nonzero_), Z)
        best, second = np.sort(R, axis=0)[:2]
        undecided = (best == second) | (second <= VANISHING * np.sum(Z**2, axis=0))
        if np.mean(best == second) > 0.25 or np.mean(undecided & (R.argmin(axis=0) != labels[checked])) > 0.25:
            warn(f"the classes' residuals tie or nearly vanish on {undecided.mean():.0%} of the training samples, so "
                 f"they cannot be told apart. With n_nonzero = {self.n_nonzero_} of {self.n_atoms_.max()} atoms in "
                 f"n_components = {len(Z)} dimensions, every class explains them: use fewer atoms or nonzeros, a "
                 "larger l1_penalty if any, or more dimensions, for which the kernel must have the rank")

    def _check_arguments(self) -> None:
        for name, most in [("n_components", 10**9), ("n_nonzero", 10**9), ("degree", 1000)]:
            value = getattr(self, name)
            if (value is not None or name == "degree") and check_integer(name, value) > most:
                raise ValueError(f"{name} must be at most {most:,}")
        for name in ("gamma", "l1_penalty"):
            if getattr(self, name) is not None:
                check_real(name, getattr(self, name), positive=True)
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, ["rbf", "linear", "poly", "precomputed"])
        check_real("coef0", self.coef0)
        check_choice("init", self.init, ["samples", "random"])
        check_choice("transform_step", self.transform_step, ["constrained", "printed", "fixed"])
        check_choice("test_codes", self.test_codes, ["separate", "collaborative"])

    def _choose_kernel(self, X: Matrix, labels: Labels) -> None:
        self._landmark_labels_ = labels
        if self.kernel == "precomputed":
            return
        ordinary = ordinary_rows(X, getattr(self, "feature_names_in_", None))
        if self.kernel == "linear":
            self._keep_centres(X, labels)
        else:
            self._training_ = X.copy()
        if self.kernel in ("rbf", "poly"):
            origin = ordinary.mean(axis=0) if self.kernel == "rbf" else 0
            self.gamma_ = float(self.gamma or sizes.default_gamma(ordinary - origin))

    def _fields(self) -> Fields:
        fields: Fields = {"classes_": "C", "n_atoms_": "C", "atom_labels_": "K", "n_components_": "", "n_nonzero_": ""}
        fields |= {"A_": "f d" if self.kernel == "precomputed" else "N d", "D_": "d K"}
        if self.kernel == "linear":
            fields["W_"] = "d f"
        elif self.kernel != "precomputed":
            fields["_training_"] = "N f"
        if self.kernel in ("rbf", "poly"):
            fields["gamma_"] = ""
        return fields

    def _sizes(self) -> dict[str, int]:
        check_integer("n_nonzero_", self.n_nonzero_)
        classes, counts = np.unique(self.atom_labels_, return_counts=True)
        if classes.tolist() != list(range(len(classes))) or not np.array_equal(counts, self.n_atoms_):
            raise ValueError("atom_labels_ does not fit n_atoms_")
        return {"d": self.n_components_, "L": len(self.classes_ if self.kernel == "linear" else self.A_)}


def without_rounding(R: Matrix, Z: Matrix) -> Matrix:
    """The residuals, of which those that differ from the best by rounding alone are made equal to it."""
    best = R.min(axis=0)
    return np.where(R <= best + TIE * np.sum(Z**2, axis=0), best, R)


def drawing_from(rows: Labels, steps: mrc.Steps) -> mrc.Steps:
    """The same steps, of which ours draw atoms from these samples alone."""

    def confined(step: Step, Z: Matrix, labels: Labels, **arguments: Any) -> Any:
        return step(Z=Z[:, rows], labels=labels[rows], **arguments)

    drawing = {"mrc_atoms": steps.mrc_atoms, "mrc_unused": steps.mrc_unused}
    return steps._replace(**{at: partial(confined, f) for at, f in drawing.items() if not isinstance(f, Adapted)})
