"""The Max Residual Classifier as an estimator."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from sparseref import mrc
from sparseref.arrays import Labels, Matrix, dense
from sparseref.estimators import gram
from sparseref.estimators import mrc_sizes as sizes
from sparseref.estimators.backends import adapt, resolve
from sparseref.estimators.base import Callback, Classifier, Transformer
from sparseref.estimators.storage import Storable
from sparseref.estimators.validation import (
    as_floats,
    as_generator,
    check_choice,
    check_integer,
    check_real,
    encode_labels,
    warn,
    warn_of_dominant_column,
)
from sparseref.fast import kernels
from sparseref.fast.mrc import objective_terms
from sparseref.kernels import RANK_CUTOFF
from sparseref.mrc import variants
from sparseref.mrc.atoms import unused
from sparseref.mrc.train import State
from sparseref.mrc.transform import transformation
from sparseref.solvers.fista import fista
from sparseref.solvers.omp import lengths

STEPS = ["omp", "mrc_init", "mrc_code", "mrc_dictionary", "mrc_transform", "mrc_residuals"]
BLOCK_FLOATS = 2**23  # the most kernel values, or codes, that a prediction holds at once
TIE = 1e-12           # squared residuals within this fraction of ‖z‖² differ by rounding alone
FAR = 1e-12           # an RBF kernel value that is lost in the rounding of the training kernel's diagonal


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
        return -self._scores(self._samples(X))

    def _scores(self, X: Matrix) -> Matrix:
        step, blocks = self._steps().mrc_residuals, []
        for Z in self._feature_blocks(X):
            R = step(Z=Z, D=self.D_, atom_labels=self.atom_labels_, T0=self.n_nonzero_)
            best = R.min(axis=0)
            blocks.append(np.where(R <= best + TIE * np.sum(Z**2, axis=0), best, R))
        return -np.hstack(blocks).T

    def _width(self) -> int:
        return self.n_components_

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        size, far = max(1, BLOCK_FLOATS // max(len(self.A_), self.D_.shape[1])), 0
        for block in np.split(X, range(size, len(X), size)):
            if self.kernel == "linear":
                yield self.W_ @ block.T
                continue
            K = self._kernel(block)
            if self.kernel == "rbf":
                far += int(np.count_nonzero(K.max(axis=0) < FAR))
            yield self.A_.T @ K
        if far:
            warn(f"{far} of {len(X)} samples are far from all training data at gamma = {self.gamma_:g}: "
                 "the kernel says nothing about them")

    def _kernel(self, X: Matrix) -> Matrix:
        """The (N, len(X)) kernel values between the training samples and the rows of X."""
        if self.kernel == "precomputed":
            return X.T
        Y = self._training_.T
        Z = Y if X is self._training_ else X.T  # lets BLAS see that the product is symmetric
        if self.kernel == "rbf":
            return kernels.rbf(Y, Z, self.gamma_)
        if self.kernel == "poly":
            with np.errstate(over="ignore", invalid="ignore"):
                K = kernels.polynomial(Y, Z, self.degree, self.gamma_, self.coef0)
            return as_floats(f"the polynomial kernel of degree {self.degree} (lower gamma, or scale X)", K)
        K = as_floats("the result of kernel", self.kernel(X, self._training_))
        if K.shape != (len(X), Y.shape[1]):
            raise ValueError(f"kernel(X1, X2) must return shape {(len(X), Y.shape[1])}, but returned {K.shape}")
        return K.T

    def _steps(self) -> Any:
        """The backend's steps, with the variants that the arguments select."""
        collaborative = check_choice("test_codes", self.test_codes, ["separate", "collaborative"]) == "collaborative"
        check_choice("transform_step", self.transform_step, ["constrained", "printed", "fixed"])
        steps = resolve(self.backend, STEPS if collaborative else STEPS[1:])
        if self.transform_step == "printed":
            steps.mrc_init = adapt("mrc_init", variants.printed_init)
            steps.mrc_transform = adapt("mrc_transform", variants.printed_transform)
        if self.transform_step == "fixed":
            steps.mrc_transform = variants.fixed_transform
        code: Any = lambda D, Z: dense(steps.omp(D=D, Z=Z, T0=self.n_nonzero_))  # noqa: E731
        if self.l1_penalty is not None:
            lam = check_real("l1_penalty", self.l1_penalty, positive=True)
            code = partial(fista, lam=lam)
            steps.mrc_code = partial(variants.l1_code, lam=lam)
            steps.mrc_residuals = partial(variants.l1_residuals, lam=lam)
        if collaborative:
            steps.mrc_residuals = partial(variants.collaborative_residuals, code=code)
        return steps

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        self.classes_, labels = encode_labels(y, len(X))
        steps, rng = self._steps(), as_generator(self.random_state)
        self._check_arguments()
        self.n_atoms_ = sizes.atom_counts(self.n_atoms, np.bincount(labels))
        self.atom_labels_ = np.repeat(np.arange(len(self.classes_)), self.n_atoms_)
        d = min(int(self.n_components or sizes.default_components(len(self.classes_))), len(X))
        sizes.refuse_hopeless(self, len(X), d)
        K, cutoff = self._training_kernel(X)
        self._choose_sizes(K, d, cutoff)

        if self.init == "random":
            steps.mrc_atoms = variants.random_atoms
        steps.mrc_coefficients = lambda K, A, D: np.empty((len(A), 0))  # B is large, and no prediction needs it
        done = self._monitor(callback, "objective")
        mrc.fit(
            K, labels, self.n_components_, self.n_atoms_, self.n_nonzero_, self.max_iter,
            seed=rng, steps=steps, callback=lambda state: done(self._adopt(state, X, labels)),
        )
        if self.history_["redrawn_atoms"][-1] == len(self.atom_labels_) and self.l1_penalty is not None:
            warn(f"l1_penalty = {self.l1_penalty:g} is so large that every code is zero")

    def _adopt(self, state: State, X: Matrix, labels: Labels) -> dict[str, float]:
        """Take an iteration's state as the model, and return its row of `history_`."""
        # Rounding decides the signs of eigenvectors. Make each latent coordinate's largest value positive instead.
        signs = np.copysign(1, state.Z.max(axis=1) + state.Z.min(axis=1))
        self.A_, self.D_ = state.A * signs, signs[:, None] * state.D / lengths(state.D)
        if self.kernel == "linear":
            self.W_ = transformation(X.T, self.A_)
        terms = objective_terms(state.Z, labels, state.D, self.atom_labels_, state.X)
        return {**terms, "redrawn_atoms": int(unused(state.X).sum())}

    def _check_arguments(self) -> None:
        for name in ("n_components", "n_nonzero"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, ["rbf", "linear", "poly", "precomputed"])
        if self.gamma is not None:
            check_real("gamma", self.gamma, positive=True)
        check_integer("degree", self.degree)
        check_real("coef0", self.coef0)
        check_integer("max_iter", self.max_iter)
        check_choice("init", self.init, ["samples", "random"])

    def _training_kernel(self, X: Matrix) -> tuple[kernels.KernelOperator, float]:
        """K, and the fraction of its largest eigenvalue below which the others are rounding."""
        if self.kernel != "precomputed":
            warn_of_dominant_column(X, getattr(self, "feature_names_in_", None))
        if self.kernel == "linear":
            return kernels.linear_operator(X.T), RANK_CUTOFF
        if self.kernel != "precomputed":
            self._training_ = X.copy()
        if self.kernel in ("rbf", "poly"):
            self.gamma_ = float(self.gamma or gram.default_gamma(X - X.mean(axis=0) if self.kernel == "rbf" else X))
            K = self._kernel(self._training_)
            if self.kernel == "rbf":
                gram.warn_of_useless_rbf(K, self.gamma_)
            return kernels.dense_operator(K), RANK_CUTOFF
        K = self._kernel(self._training_) if callable(self.kernel) else X
        cutoff = gram.SINGLE_PRECISION if gram.is_single_precision(K) else RANK_CUTOFF
        K = gram.checked_gram(K, "the result of kernel" if callable(self.kernel) else "X, a precomputed kernel,")
        return kernels.dense_operator(K), cutoff

    def _choose_sizes(self, K: Any, d: int, cutoff: float) -> None:
        # Left to choose, we keep clear of the cutoff, because AᵀKA = I holds only to eps λ_1 / λ_d.
        rank = gram.rank_up_to(K, d, cutoff if self.n_components else max(cutoff, np.sqrt(RANK_CUTOFF)))
        if rank < (self.n_components or 1):
            raise ValueError(
                f"n_components = {self.n_components or 1} exceeds the numerical rank of the kernel matrix, "
                f"which is {rank}"
            )
        self.n_components_ = rank
        self.n_nonzero_ = int(self.n_nonzero or sizes.default_nonzero(rank))
        if self.l1_penalty is None and min(self.n_nonzero_, self.n_atoms_.max()) >= rank:
            warn(
                f"n_nonzero = {self.n_nonzero_} atoms span all n_components = {rank} dimensions, so residuals vanish "
                "and the first class wins: raise n_components, or lower n_nonzero or n_atoms"
            )
