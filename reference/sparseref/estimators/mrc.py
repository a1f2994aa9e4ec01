"""The Max Residual Classifier as an estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sparseref import mrc
from sparseref.arrays import Labels, Matrix
from sparseref.estimators import mrc_sizes as sizes
from sparseref.estimators import mrc_steps
from sparseref.estimators.arguments import as_generator, check_choice, check_integer, check_real
from sparseref.estimators.base import Classifier, Transformer
from sparseref.estimators.doubts import ordinary_rows, warn, warn_of_tied_residuals
from sparseref.estimators.mrc_kernel import Kernel
from sparseref.estimators.progress import Callback, Progress
from sparseref.estimators.storage import Fields, Storable
from sparseref.estimators.validation import encode_labels
from sparseref.fast.mrc import objective_terms
from sparseref.mrc.atoms import unused
from sparseref.mrc.train import State
from sparseref.mrc.transform import transformation
from sparseref.solvers.omp import lengths

BLOCK_FLOATS = 2**23  # the most kernel values, or codes, that a prediction holds at once
TIE = 1e-12           # squared residuals within this fraction of ‖z‖² differ by rounding alone
FAR = 1e-12           # an RBF kernel value that is lost in the rounding of the training kernel's diagonal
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
        self.init = init
        self.transform_step = transform_step
        self.l1_penalty = l1_penalty
        self.test_codes = test_codes
        self.verbose = verbose

    def residuals(self, X: Any) -> Matrix:
        """(n, C): the squared residual of each row of X on each class's dictionary. The smallest wins."""
        return -self._checked_scores(X)

    def _scores(self, X: Matrix) -> Matrix:
        return -np.hstack([self._residuals(Z) for Z in self._feature_blocks(X)]).T

    def _residuals(self, Z: Matrix) -> Matrix:
        R = self._steps().mrc_residuals(Z=Z, D=self.D_, atom_labels=self.atom_labels_, T0=self.n_nonzero_)
        best = R.min(axis=0)
        return np.where(R <= best + TIE * np.sum(Z**2, axis=0), best, R)

    def _width(self) -> int:
        return self.n_components_

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        size, far = max(1, BLOCK_FLOATS // max(len(self.A_), self.D_.shape[1])), 0
        for block in np.split(X, range(size, len(X), size)):
            if self.kernel == "linear":
                yield self.W_ @ block.T
                continue
            K = self._kernel(X).values(block)
            if self.kernel == "rbf":
                far += int(np.count_nonzero(K.max(axis=0) < FAR))
            yield self.A_.T @ K
        if far:
            warn(f"{far} of {len(X)} samples are far from all training data at gamma = {self.gamma_:g}: "
                 "the kernel says nothing about them")

    def _kernel(self, X: Matrix) -> Kernel:
        """X stands in for the training samples where the model keeps none."""
        return Kernel(self.kernel, getattr(self, "_training_", X), self.degree, getattr(self, "gamma_", 0), self.coef0)

    def _steps(self) -> mrc.Steps:
        return mrc_steps.selected(self.backend, self.init, self.transform_step, self.l1_penalty, self.test_codes)

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        self.classes_, labels = encode_labels(y, len(X))
        self._check_arguments()
        progress, rng = Progress(self, callback), as_generator(self.random_state)
        steps, rows = self._steps(), self._choose_atoms(X, labels)
        if rows is not None:
            steps = mrc_steps.drawing_from(rows, steps)
        d = min(int(self.n_components or sizes.default_components(len(self.classes_))), len(X))
        sizes.refuse_hopeless(self, len(X), d, mrc_steps.need_dense_kernel(steps))

        self._choose_kernel(X)
        K, cutoff = self._kernel(X).operator()
        self.n_components_ = sizes.dimension(K, self.n_components, d, cutoff)
        self.n_nonzero_ = int(self.n_nonzero or sizes.default_nonzero(self.n_components_))
        mrc.fit(
            K, labels, self.n_components_, self.n_atoms_, self.n_nonzero_, self.max_iter,
            seed=rng, steps=steps, callback=lambda state: progress.done(self._adopt(state, X, labels)),
        )
        if self.l1_penalty is not None and self.history_["redrawn_atoms"][-1] == len(self.atom_labels_):
            warn(f"l1_penalty = {self.l1_penalty:g} is so large that every code is zero")
            return
        checked = rng.permutation(len(X))[:CHECKED]
        Z = (K @ self.A_)[checked].T
        described = f"n_nonzero = {self.n_nonzero_} of {self.n_atoms_.max()} atoms in n_components = {len(Z)}"
        warn_of_tied_residuals(self._residuals(Z), Z, labels[checked], described)

    def _adopt(self, state: State, X: Matrix, labels: Labels) -> dict[str, float]:
        """Take an iteration's state as the model, and return its row of `history_`."""
        # Rounding decides the signs of eigenvectors. Make each latent coordinate's largest value positive instead.
        signs = np.copysign(1, state.Z.max(axis=1) + state.Z.min(axis=1))
        self.A_ = state.A * signs
        self.D_ = signs[:, None] * state.D / lengths(state.D)
        if self.kernel == "linear":
            self.W_ = transformation(X.T, self.A_)
        terms = objective_terms(state.Z, labels, state.D, self.atom_labels_, state.X)
        return {**terms, "redrawn_atoms": int(unused(state.X).sum())}

    def _check_arguments(self) -> None:
        for name in ("n_components", "n_nonzero"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        for name in ("gamma", "l1_penalty"):
            if getattr(self, name) is not None:
                check_real(name, getattr(self, name), positive=True)
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, ["rbf", "linear", "poly", "precomputed"])
        check_integer("degree", self.degree)
        check_real("coef0", self.coef0)
        check_choice("init", self.init, ["samples", "random"])
        check_choice("transform_step", self.transform_step, ["constrained", "printed", "fixed"])
        check_choice("test_codes", self.test_codes, ["separate", "collaborative"])

    def _choose_atoms(self, X: Matrix, labels: Labels) -> Labels | None:
        """Set K_c. By default, a row that several classes share gives an atom only to the commonest: return those."""
        self.n_atoms_ = sizes.atom_counts(self.n_atoms, np.bincount(labels))
        rows = sizes.prototypes(X, labels) if self.n_atoms is None else None
        if rows is not None:
            self.n_atoms_ = np.clip(np.bincount(labels[rows], minlength=len(self.classes_)), 1, self.n_atoms_)
        self.atom_labels_ = np.repeat(np.arange(len(self.classes_)), self.n_atoms_)
        return rows

    def _choose_kernel(self, X: Matrix) -> None:
        if self.kernel == "precomputed":
            return
        ordinary = ordinary_rows(X, getattr(self, "feature_names_in_", None))
        if self.kernel != "linear":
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
        if not np.array_equal(np.bincount(self.atom_labels_), self.n_atoms_):
            raise ValueError("atom_labels_ does not fit n_atoms_")
        return {"d": self.n_components_}
