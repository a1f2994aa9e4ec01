"""The Max Residual Classifier as an estimator."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from sparseref import fast, mrc
from sparseref.estimators import mrc_sizes as sizes
from sparseref.estimators import ties
from sparseref.estimators.base import Classifier, Transformer
from sparseref.estimators.mrc_kernel import SINGLE_PRECISION, Kernel
from sparseref.estimators.mrc_warnings import warn_of_ties
from sparseref.estimators.progress import Callback, Progress
from sparseref.estimators.rows import blocks_of, ordinary_rows
from sparseref.estimators.storage import Fields, Storable, loadable
from sparseref.estimators.validation import encode_labels
from sparseref.fast.mrc import objective_terms
from sparseref.mrc import variants
from sparseref.mrc.atoms import unused
from sparseref.mrc.interface.arguments import atom_counts
from sparseref.mrc.interface.memory import fit_needs
from sparseref.mrc.interface.steps import with_alpha
from sparseref.mrc.train import State, class_residuals, train
from sparseref.mrc.transform import transformation
from sparseref.plumbing.arrays import Labels, Matrix, dense
from sparseref.plumbing.backend import Adapted, Step, resolve
from sparseref.plumbing.checks import as_generator, check_choice, check_integer, check_real, warn
from sparseref.plumbing.memory import require_room
from sparseref.solvers.fista import fista
from sparseref.solvers.omp import lengths

FAST = mrc.Steps.of(fast)
BLOCK_FLOATS = 2**23   # the most kernel values, or codes, that a prediction holds at once
FAR = 1e-12            # an RBF kernel value that is lost in the rounding of the training kernel's diagonal
LARGEST_SIZE = 10**9   # no machine holds a larger d or T0, and the estimate of their memory would overflow
LARGEST_DEGREE = 1000  # at a higher one, even a base of 2 overflows


@loadable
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

    `history_` holds `objective` (12), `bound` (18)-(19), their sums of squares (`own_residuals`, `wrong_residuals`;
    `reconstruction`, `wrong_codes`, `energy`), and `redrawn_atoms`, the count of unused atoms. These are the paper's
    formulas at each iteration's end, whatever a variant minimises: they omit an ℓ1 penalty, take the printed A's scale,
    and raise a smaller α to the paper's. Both may rise, since each step lowers at most one, and OMP is greedy.

    Linear and precomputed kernels fail the blobs of scikit-learn's `check_estimator`, which no lines through the origin
    separate. Precomputed ones also refuse its indefinite matrices.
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
        blocks = self._as_fitted()._residual_blocks(self._samples(X))
        return np.hstack([R for _, _, R in blocks]).T

    def _scores(self, X: Matrix) -> Matrix:
        diagonal = getattr(self, "_diagonal_", float(self.kernel == "rbf"))  # files of format 1 lack it
        blocks = []
        for rows, Z, R in self._residual_blocks(X):
            scores = -R.T
            tied = ties.best_classes(scores)
            tied[ties.unexplained(R, Z, diagonal)] = True
            if hasattr(self, "_training_") and tied.sum(axis=1).max() > 1:
                self._recall_training()
            blocks.append(self._untied(rows, scores, tied))
        return np.vstack(blocks)

    def _recall_training(self) -> None:
        """Let the training samples decide ties. Files of format 1 lack their labels, so the model's own stand in."""
        self._landmarks_ = self._training_
        if not hasattr(self, "_landmark_labels_"):
            self._landmark_labels_ = np.hstack([R.argmin(axis=0) for _, _, R in self._residual_blocks(self._training_)])

    def _distances(self, X: Matrix) -> Matrix:
        return -X if self.kernel == "precomputed" else super()._distances(X)

    def _residual_blocks(self, X: Matrix) -> Iterator[tuple[Matrix, Matrix, Matrix]]:
        """A few rows of X at a time, with their latent vectors and their residuals."""
        steps = self._steps()
        model = mrc.Model(self._map(), None, self.D_, None, self.atom_labels_, self.n_nonzero_)
        for rows, K in self._kernel_blocks(X):
            Z, R = class_residuals(steps, model, K)
            yield rows, Z, ties.levelled_residuals(R, Z)

    def _width(self) -> int:
        return self.n_components_

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        return (self._map().T @ K for _, K in self._kernel_blocks(X))

    def _map(self) -> Matrix:
        """A of (31). A linear model has Wᵀ in its place, and the samples themselves in place of kernel values."""
        return self.W_.T if self.kernel == "linear" else self.A_

    def _kernel_blocks(self, X: Matrix) -> Iterator[tuple[Matrix, Matrix]]:
        """A few rows of X at a time, with their kernel values."""
        floats_per_row = max(len(self._map()), self.D_.shape[1])
        far = 0
        for rows in blocks_of(X, BLOCK_FLOATS // floats_per_row):
            K = rows.T if self.kernel == "linear" else self._kernel(X).values(rows)
            if self.kernel == "rbf":
                far += int(np.sum(K.max(axis=0) < FAR))
            elif self.kernel == "precomputed":
                far += int(np.sum(~K.any(axis=0)))
            yield rows, K
        if far:
            which = "commonest" if self.kernel == "precomputed" else "nearest"
            warn(f"{far} of {len(X)} samples are far from all training data: the kernel says nothing about them, so "
                 f"they get the {which} class")

    def _kernel(self, X: Matrix) -> Kernel:
        """X stands in for the training samples where the model keeps none."""
        return Kernel(self.kernel, getattr(self, "_training_", X), self.degree, getattr(self, "gamma_", 0), self.coef0)

    def _called(self) -> list[str]:
        """The names of the backend's steps that these arguments call for. It mirrors `_steps`."""
        transform_steps = {
            "constrained": ["mrc_init", "mrc_transform"],
            "printed": ["printed_init", "printed_transform"],
            "fixed": ["mrc_init"],
        }
        called = [*transform_steps[self.transform_step], "mrc_dictionary", "mrc_unused"]
        if self.init == "samples":
            called.append("mrc_atoms")
        if self.l1_penalty is not None:
            return [*called, "l1_code"]
        if self.test_codes == "collaborative":
            return [*called, "mrc_code", "omp"]
        return [*called, "mrc_code", "mrc_residuals"]

    def _steps(self) -> mrc.Steps:
        """The backend's steps, with the variants that the arguments select."""
        steps = resolve(self.backend, FAST, self._called())
        if self.transform_step == "printed":
            steps = steps._replace(mrc_init=steps.printed_init, mrc_transform=steps.printed_transform)
        if self.transform_step == "fixed":
            steps = steps._replace(mrc_transform=variants.fixed_transform)
        if self.init == "random":
            steps = steps._replace(mrc_atoms=variants.random_atoms)
        if self.l1_penalty is None:
            steps = with_alpha(steps, self.alpha)
        else:
            steps = with_alpha(steps._replace(mrc_code=steps.l1_code), self.alpha)
            steps = steps._replace(mrc_code=partial(steps.mrc_code, lam=self.l1_penalty),
                                   mrc_residuals=partial(variants.l1_residuals, lam=self.l1_penalty))
        if self.test_codes == "collaborative":
            code = partial(self._collaborative_codes, steps.omp)
            steps = steps._replace(mrc_residuals=partial(variants.collaborative_residuals, code=code))
        return steps

    def _collaborative_codes(self, omp: Step, D: Matrix, Z: Matrix) -> Any:
        if self.l1_penalty is not None:
            return fista(D, Z, lam=self.l1_penalty)
        return dense(omp(D=D, Z=Z, T0=self.n_nonzero_))

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        self.classes_, labels = encode_labels(y, len(X))
        self._check_arguments()
        steps = self._steps()
        progress = Progress(self, callback)
        rng = as_generator(self.random_state)
        d, counts = self._affordable_sizes(steps, X, labels)

        C = len(self.classes_)
        self.n_atoms_ = np.array(counts)
        prototypes = sizes.prototypes(X, labels) if self.n_atoms is None else None
        if prototypes is not None:
            self.n_atoms_ = np.clip(np.bincount(labels[prototypes], minlength=C), 1, counts)
            steps = drawing_from(prototypes, steps)
        self.atom_labels_ = np.repeat(np.arange(C), self.n_atoms_)

        self._choose_kernel(X, labels)
        K, diagonal, d = self._kernel(X).operator(d, asked=self.n_components is not None)
        is_constant = np.ptp(diagonal) < SINGLE_PRECISION * diagonal[0]
        self._diagonal_ = float(diagonal[0]) if is_constant else 0.0  # κ(x, x)
        self.n_components_ = d
        self.n_nonzero_ = int(self.n_nonzero or sizes.default_nonzero(d))

        states = train(steps, K, labels, d, self.atom_labels_, self.n_nonzero_, rng)
        for state in islice(states, 1, None):  # the first state is the start
            if progress.done(self._adopt(state, X, labels)):
                break
        if self.l1_penalty is not None and unused(state.X).all():
            warn(f"l1_penalty = {self.l1_penalty:g} is so large that every code is zero")
        else:
            warn_of_ties(steps, state, labels, self.n_nonzero_, rng)

    def _affordable_sizes(self, steps: mrc.Steps, X: Matrix, labels: Labels) -> tuple[int, list[int]]:
        """d and the counts of atoms, before the data's rank and repeats lower them. They must fit in memory."""
        N, n_features = X.shape
        C = len(self.classes_)
        d = int(self.n_components or min(sizes.default_components(C), N))
        if d > N:
            raise ValueError(f"n_components = {d} exceeds the rank of a kernel matrix of {N} samples")
        n_atoms = sizes.default_atoms(np.bincount(labels)) if self.n_atoms is None else self.n_atoms
        counts = atom_counts(n_atoms, C)
        T0 = int(self.n_nonzero or sizes.default_nonzero(d))
        needs = sizes.kernel_needs(self.kernel, N, n_features, d) + fit_needs(steps, N, d, counts, T0)
        require_room(f"A fit of {sum(counts):,} atoms to {N:,} samples of {n_features:,} features", needs)
        return d, counts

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

    def _check_arguments(self) -> None:
        for name in ("n_components", "n_nonzero"):
            if getattr(self, name) is not None:
                check_at_most(name, getattr(self, name), LARGEST_SIZE)
        check_at_most("degree", self.degree, LARGEST_DEGREE)
        for name in ("gamma", "l1_penalty"):
            if getattr(self, name) is not None:
                check_real(name, getattr(self, name), positive=True)
        if isinstance(self.kernel, type):
            raise ValueError(f"kernel is the class {self.kernel.__name__}: pass an instance of it")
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

    def _in_memory_only(self) -> set[str]:
        """A linear model predicts from W = AᵀX alone, and A together with W would give the training rows away."""
        return {"A_"} if self.kernel == "linear" else set()

    def _fields(self) -> Fields:
        fields: Fields = {"classes_": "C", "n_atoms_": "C", "atom_labels_": "K", "n_components_": "", "n_nonzero_": ""}
        fields["D_"] = "d K"
        if self.kernel == "linear":
            fields["W_"] = "d f"
        elif self.kernel == "precomputed":
            fields["A_"] = "f d"
        else:
            fields |= {"A_": "N d", "_training_": "N f"}
        if self.kernel in ("rbf", "poly"):
            fields["gamma_"] = ""
        return fields

    def _sizes(self) -> dict[str, int]:
        check_integer("n_nonzero_", self.n_nonzero_)
        classes, counts = np.unique(self.atom_labels_, return_counts=True)
        if classes.tolist() != list(range(len(classes))) or not np.array_equal(counts, self.n_atoms_):
            raise ValueError("atom_labels_ does not fit n_atoms_")
        references = self.classes_ if self.kernel == "linear" else self.A_
        return {"d": self.n_components_, "L": len(references)}


def check_at_most(name: str, value: Any, most: int) -> None:
    if check_integer(name, value) > most:
        raise ValueError(f"{name} must be at most {most:,}")


def drawing_from(rows: Labels, steps: mrc.Steps) -> mrc.Steps:
    """The same steps, of which ours draw atoms from these samples alone."""

    def confined(step: Step, Z: Matrix, labels: Labels, **arguments: Any) -> Any:
        return step(Z=Z[:, rows], labels=labels[rows], **arguments)

    drawing = {"mrc_atoms": steps.mrc_atoms, "mrc_unused": steps.mrc_unused}
    ours = {name: step for name, step in drawing.items() if not isinstance(step, Adapted)}
    return steps._replace(**{name: partial(confined, step) for name, step in ours.items()})
