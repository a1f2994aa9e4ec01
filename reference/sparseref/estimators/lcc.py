"""Supervised local coordinate coding as a regressor and as a classifier."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sparseref import lcc
from sparseref.arrays import Matrix
from sparseref.estimators.backends import is_literal, resolve
from sparseref.estimators.base import Callback, Classifier, Regressor, Transformer
from sparseref.estimators.lcc_certificate import Certificate, certify
from sparseref.estimators.lcc_start import mean_and_scale
from sparseref.estimators.storage import Storable
from sparseref.estimators.validation import (
    LARGEST,
    as_floats,
    as_generator,
    as_labels,
    as_targets,
    check_choice,
    check_integer,
    check_real,
    encode_labels,
    require_memory,
    warn,
    warn_of_dominant_column,
)
from sparseref.fast.lcc import objective_terms
from sparseref.lcc.objective import LOGISTIC, SQUARED, Loss
from sparseref.lcc.train import State

STEPS = ["lcc_code", "lcc_supervised_code", "lcc_basis", "ridge"]
BLOCK = 4096       # the most samples that a prediction codes at once
TIE = 1e-9         # class scores, which are of order 1, differ by rounding alone when they are this close
ZERO_SHARE = 0.05  # `fit` warns if more of its samples than this have no code


class SupervisedLCC(Transformer):
    """What the regressor and the classifier share. Y always holds the targets as columns, (q, n)."""

    def __init__(
        self,
        n_atoms: int | None = None,
        lambda_c: float = 0.1,
        lambda_w: float = 1.0,
        max_iter: int = 15,
        tol: float = 0.0,
        backend: Any = "fast",
        random_state: Any = 0,
        *,
        nu: float = 0.1,
        lambda_r: float = 0.1,
        constant: float = 1.0,
        loss: str = "squared",
        verbose: bool | str = "auto",
    ) -> None:
        self.n_atoms = n_atoms
        self.lambda_c = lambda_c
        self.lambda_w = lambda_w
        self.max_iter = max_iter
        self.tol = tol
        self.backend = backend
        self.random_state = random_state
        self.nu = nu
        self.lambda_r = lambda_r
        self.constant = constant
        self.loss = loss
        self.verbose = verbose

    def certify(
        self, X: Any, y: Any, method: str = "same-sample", *, delta: float = 0.05, max_error: float | None = None
    ) -> Certificate:
        """A model made from this one, and a bound on its risk that holds with probability 1 − delta. Print it.

        method     "same-sample"   X and y may be the training data. The atoms and the head are rounded.
                   "split-sample"  X and y are new. The head is fitted again on them, and rounded.
                   "rademacher"    likewise, but the head is not rounded. For a regressor with one target.
                   "hold-out"      X and y are new, and the model stays as it is. The bound is closest to the loss on X.
        max_error  a regressor's loss is min(error², max_error²), where error² is a mean over the targets. The default
                   is the range of the training targets.

        That samples are new is for you to ensure: a partial overlap with the training data is not detected.
        """
        return certify(self, self._samples(X), y, method, delta, max_error)

    def _targets(self, y: Any, n: int) -> Matrix:
        """Y, to which the head is fitted."""
        raise NotImplementedError

    def _lifted(self, X: Matrix) -> Matrix:
        """The rows of X as the steps see them: centred, scaled, with the constant coordinate, and as columns."""
        lifted = np.full((len(X), X.shape[1] + 1), float(self.constant))
        coordinates = np.subtract(X, self.mean_, out=lifted[:, :-1])
        np.clip(coordinates, -LARGEST * self.scale_, LARGEST * self.scale_, out=coordinates)  # or squares overflow
        coordinates /= self.scale_
        return lifted.T

    def _code(self, lifted: Matrix) -> Matrix:
        lambda_c = check_real("lambda_c", self.lambda_c)
        return np.asarray(resolve(self.backend, STEPS).lcc_code(X=lifted, B=self.B_, lambda_c=lambda_c))

    def _width(self) -> int:
        return int(self.n_atoms_)

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        for block in np.split(X, range(BLOCK, len(X), BLOCK)):
            yield self._code(self._lifted(block))

    def _outputs(self, X: Matrix) -> Matrix:
        """wᵀφ(x) + b for each row of X: (q, n)."""
        blocks, zero = [], 0
        for Phi in self._feature_blocks(X):
            blocks.append(self.w_.T @ Phi + self.b_[:, None])
            zero += int(np.sum(~Phi.any(axis=0)))
        if zero:
            warn(f"{zero} of {len(X)} samples have an all-zero code, and get the intercept as their prediction: "
                 f"at lambda_c = {self.lambda_c:g} no atom is near enough to them")
        return np.hstack(blocks)

    def _fit_head(self, Phi: Matrix, Y: Matrix) -> None:
        self.w_, self.b_ = resolve(self.backend, STEPS).ridge(S=Phi, Y=Y, lambda_r=self.lambda_r)

    def _train(self, X: Matrix, Y: Matrix, loss: Loss, callback: Callback | None, least_atoms: int = 1) -> None:
        steps, rng = resolve(self.backend, STEPS), as_generator(self.random_state)
        m = self._checked_size(len(X), X.shape[1], least_atoms)
        self.mean_, self.scale_ = mean_and_scale(X)
        lifted = self._lifted(X)
        warn_of_dominant_column(lifted[:-1].T, getattr(self, "feature_names_in_", None))
        targets = Y
        if loss is SQUARED:  # so that lambda_w = 1 weighs labels and data equally
            mean, scale = mean_and_scale(Y.T)
            targets = (Y - mean[:, None]) / scale
        done = self._monitor(callback, "objective")

        def adopt(state: State) -> bool:
            self.B_, self.n_atoms_ = state.B, state.B.shape[1]
            if callback is not None:  # it is promised a model that can predict
                self._fit_head(self._code(lifted), Y)
            terms = objective_terms(lifted, targets, *state, self.lambda_w, self.lambda_c, self.nu, loss)
            return done({**terms, "unused_atoms": int(np.sum(~state.S.any(axis=1)))})

        def head(S: Matrix, ridge: Any = steps.ridge, **_: Any) -> Any:
            """Ridge regression on the targets in their own units."""
            if (zero := int(np.sum(~S.any(axis=0)))) > ZERO_SHARE * len(X):
                warn(f"{zero} of {len(X)} training samples have an all-zero code: lower lambda_c = {self.lambda_c:g}")
            return ridge(S=S, Y=Y, lambda_r=self.lambda_r)

        steps.ridge = head
        self.B_, self.w_, self.b_, _ = lcc.fit(
            lifted, targets, m, self.lambda_w, self.lambda_c, self.max_iter,
            nu=self.nu, loss=loss, seed=rng, steps=steps, callback=adopt,
        )
        if self.n_atoms_ < (self.n_atoms or 0):
            warn(f"n_atoms = {self.n_atoms}, but X has only {self.n_atoms_} distinct rows: using that many atoms")

    def _checked_size(self, n: int, d: int, least_atoms: int) -> int:
        """The number of atoms, once the arguments are known to be valid and the fit to be within reach."""
        for name in ("lambda_c", "lambda_w", "nu", "lambda_r", "constant"):
            if check_real(name, getattr(self, name)) > 1e30:
                raise ValueError(f"{name} = {getattr(self, name):g} is too large for data scaled to length 1")
        default = max(least_atoms, min(256, round(2 * n**0.5)))
        m = min(n, default if self.n_atoms is None else check_integer("n_atoms", self.n_atoms))
        if m < least_atoms and least_atoms > 2:
            warn(f"n_atoms = {m} is fewer than the {least_atoms} classes, so some may never be predicted")
        require_memory(3 * n * (d + m) + 4 * m * m, f"A fit of {m} atoms to {n} samples", "lower n_atoms, or subsample")
        if is_literal(self.backend):
            # A pass of the literal lasso takes about 0.2 ms and 5 ns for each entry of B, and each atom used takes one.
            passes = n * (check_integer("max_iter", self.max_iter) + 1) * min(d + 2, m + 1, 15)
            if (hours := passes * (2e-4 + 5e-9 * d * m) / 3600) > 1:
                raise ValueError(f"backend='literal' would take about {hours:.0f} h for {n} samples and {m} atoms: "
                                 "use backend='fast', which computes the same steps, or fewer samples")
            require_memory(d * d, "The matrix D of the literal backend", "use backend='fast'")
        return m


class SupervisedLCCRegressor(Regressor, SupervisedLCC, Storable):
    """Ridge regression, for one target or several, on the codes of Mehta and Gray's supervised LCC. Rows are samples.

    n_atoms         m; by default 2√n, and at most 256
    lambda_c        λc, the weight of locality: a larger one gives sparser codes
    lambda_w        λw, the weight of the labels: 0 is plain LCC, and 1 weighs them like the data
    max_iter, tol   stop after max_iter iterations, or when the objective changes by less than the fraction tol
    backend         "fast", "literal", or an object with some of the steps
    nu              ν, which keeps w bounded in training; the abstract has 0
    lambda_r        λr, the penalty of the ridge head
    constant        a coordinate added to each centred and scaled sample, so that those near the mean get a code
    loss            "squared"; the classifier also takes "logistic"
    verbose         True, False, or "auto", which shows progress once a fit has taken ten seconds

    `fit` sets `mean_`, `scale_`, the atoms `B_` (d + 1, m) of the samples [(x − mean_) / scale_, constant], the head
    `w_` (m, q) and `b_` (q,), `n_atoms_`, `n_iter_`, and `history_`.
    """

    def predict(self, X: Any) -> Matrix:
        """The targets of each row of X: (n,) or (n, q), as y was in `fit`."""
        F = self._outputs(self._samples(X))
        return F[0] if self._y_ndim_ == 1 else F.T

    def _targets(self, y: Any, n: int) -> Matrix:
        Y = as_floats("y", as_targets(y, n)).reshape(n, -1).T
        if len(Y) == 0:
            raise ValueError("y has no columns")
        return Y

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        check_choice("loss", self.loss, ["squared"])
        Y = self._targets(y, len(X))
        self._y_ndim_, self._y_range_ = np.asarray(y).ndim, float(np.ptp(Y, axis=1).max())
        self._train(X, Y, SQUARED, callback)


class SupervisedLCCClassifier(Classifier, SupervisedLCC, Storable):
    """`SupervisedLCCRegressor`, with the same arguments, on targets of ±1: one for each class, or one for two classes.

    `loss`, "squared" or "logistic", is the loss that shapes the atoms. The head is ridge regression in both cases.
    `fit` also sets `classes_`.
    """

    def _scores(self, X: Matrix) -> Matrix:
        return self._class_scores(self._outputs(X))

    def _class_scores(self, F: Matrix) -> Matrix:
        scores = np.vstack([-F / 2, F / 2]) if len(F) == 1 else F
        best = scores.max(axis=0)
        return np.where(scores >= best - TIE, best, scores).T

    def _targets(self, y: Any, n: int) -> Matrix:
        Y = np.where(self.classes_[:, None] == as_labels(y, n), 1.0, -1.0)
        return Y[1:] if len(Y) == 2 else Y

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        loss = SQUARED if check_choice("loss", self.loss, ["squared", "logistic"]) == "squared" else LOGISTIC
        self.classes_, labels = encode_labels(y, len(X))
        self._train(X, self._targets(self.classes_[labels], len(X)), loss, callback, least_atoms=len(self.classes_))
