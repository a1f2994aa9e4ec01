"""Supervised local coordinate coding as a regressor and as a classifier."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np

from sparseref import lcc
from sparseref.arrays import Matrix, Vector
from sparseref.estimators.arguments import as_generator, check_choice, check_real
from sparseref.estimators.backends import resolve
from sparseref.estimators.base import Classifier, Regressor, Transformer
from sparseref.estimators.doubts import ordinary_rows, warn
from sparseref.estimators.lcc_certificate import Certificate, Classified, Regressed, Sample, certify
from sparseref.estimators.lcc_start import atom_count, checked_loss, lift, mean_and_scale
from sparseref.estimators.progress import Callback, Progress
from sparseref.estimators.storage import Fields, Storable
from sparseref.estimators.validation import as_floats, as_labels, as_targets, encode_labels
from sparseref.fast.lcc import objective_terms
from sparseref.lcc.certificate import Predictor
from sparseref.lcc.loss import ABSOLUTE, HINGE, LOGISTIC, SQUARED, Loss
from sparseref.lcc.risk import loss_head
from sparseref.lcc.train import State
from sparseref.memory import require_memory

STEPS = ["lcc_code", "lcc_supervised_code", "lcc_basis", "ridge"]
BLOCK = 4096       # the most samples that a prediction codes at once
TIE = 1e-9         # class scores, which are of order 1, differ by rounding alone when they are this close
ZERO_SHARE = 0.05  # `fit` warns if more of its samples than this have no code


class SupervisedLCC(Transformer, Storable):
    """What the regressor and the classifier share. Y always holds the targets as columns, (q, n)."""

    LOSSES: ClassVar[dict[str, Loss]]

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
        loss: str | Loss = "squared",
        head: str = "ridge",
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
        self.head = head
        self.verbose = verbose

    def certify(
        self, X: Any, y: Any, method: str = "same-sample", *, delta: float = 0.05, max_error: float | None = None
    ) -> Certificate:
        """A model made from this one, and a bound on its risk that holds with probability 1 − delta. Print it.

        method     "stability"     X and y may be the training data, and the model stays as it is.
                   "same-sample"   likewise, but the atoms and a new head are rounded, which gives a smaller bound.
                   "split-sample"  X and y are new. The head is fitted again on them, and rounded.
                   "rademacher"    likewise, but the head is not rounded. For a regressor with one target.
                   "hold-out"      X and y are new, and the model stays as it is. The bound is closest to the loss on X.
        max_error  a regressor's loss is min(error², max_error²), where error² is a mean over the targets. The default
                   is the range of the training targets.

        That samples are new is for you to ensure: a partial overlap with the training data is not detected.
        """
        model = self._as_fitted()
        h = Predictor(model.mean_, model.scale_, model.constant, model.B_, model.lambda_c, model.w_, model.b_)
        seen = getattr(model, "_seen_", model.mean_[None])

        def adopted(h: Predictor, seen: Matrix) -> Any:
            model.mean_, model.B_, model.w_, model.b_, model._seen_ = h.mean, h.B, h.w, h.b, seen
            return model

        return certify(h, model._sample(self._samples(X), y, max_error), method, delta, seen, adopted)

    def _sample(self, X: Matrix, y: Any, max_error: float | None) -> Sample:
        raise NotImplementedError

    def _width(self) -> int:
        return int(self.n_atoms_)

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        for block in np.split(X, range(BLOCK, len(X), BLOCK)):
            lifted = lift(block, self.mean_, self.scale_, self.constant)
            yield resolve(self.backend, STEPS).lcc_code(X=lifted, B=self.B_, lambda_c=self.lambda_c)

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

    def _target_units(self, Y: Matrix) -> tuple[Vector, float]:
        """The targets' mean and scale, with which lambda_w = 1 weighs labels and data equally."""
        return mean_and_scale(Y.T)

    def _fitted_head(self, Phi: Matrix, Y: Matrix) -> tuple[Matrix, Vector]:
        """w and b, in the units of Y."""
        step = resolve(self.backend, STEPS).ridge
        if self.head == "loss":
            step = partial(loss_head, loss=checked_loss(self.loss, self.LOSSES), ridge=step)
        mean, scale = self._target_units(Y)
        w, b = step(S=Phi, Y=(Y - mean[:, None]) / scale, lambda_r=self.lambda_r)
        return scale * w, scale * b + mean

    def _train(self, X: Matrix, Y: Matrix, callback: Callback | None, least_atoms: int = 1) -> None:
        for name in ("lambda_c", "lambda_w", "nu", "lambda_r", "constant"):
            if check_real(name, getattr(self, name)) > 1e30:
                raise ValueError(f"{name} = {getattr(self, name):g} is too large for data scaled to length 1")
        check_choice("head", self.head, ["ridge", "loss"])
        steps, loss = resolve(self.backend, STEPS), checked_loss(self.loss, self.LOSSES)
        progress, rng = Progress(self, callback), as_generator(self.random_state)
        m = atom_count(self.n_atoms, X.shape, least_atoms, self.backend, progress.max_iter)
        self.mean_, self.scale_ = mean_and_scale(ordinary_rows(X, getattr(self, "feature_names_in_", None)))
        self._seen_ = mean_and_scale(X)[0][None]
        lifted = lift(X, self.mean_, self.scale_, self.constant)
        mean, scale = self._target_units(Y)
        targets = (Y - mean[:, None]) / scale

        def adopt(state: State) -> bool:
            self.B_, self.n_atoms_ = state.B, state.B.shape[1]
            if callback is not None:  # it is promised a model that can predict
                self.w_, self.b_ = self._fitted_head(np.hstack(list(self._feature_blocks(X))), Y)
            terms = objective_terms(lifted, targets, *state, self.lambda_w, self.lambda_c, self.nu, loss)
            return progress.done({**terms, "unused_atoms": int(np.sum(~state.S.any(axis=1)))})

        def head(S: Matrix, **_: Any) -> tuple[Matrix, Vector]:
            if (zero := int(np.sum(~S.any(axis=0)))) > ZERO_SHARE * len(X):
                warn(f"{zero} of {len(X)} training samples have an all-zero code: lower lambda_c = {self.lambda_c:g}")
            return self._fitted_head(S, Y)

        self.B_, self.w_, self.b_, _ = lcc.fit(
            lifted, targets, m, self.lambda_w, self.lambda_c, self.max_iter,
            nu=self.nu, loss=loss, seed=rng, steps=lcc.Steps.of(steps)._replace(ridge=head), callback=adopt,
        )
        if self.n_atoms_ < (self.n_atoms or 0):
            warn(f"n_atoms = {self.n_atoms}, but X has only {self.n_atoms_} distinct rows: using that many atoms")
        objective = self.history_["objective"]
        if isinstance(self.loss, Loss) and not np.all(np.diff(objective) <= 1e-6 * abs(objective[0])):
            warn("the objective rose, so the parabolas of this Loss do not lie above it: raise its curvature")

    def _fields(self) -> Fields:
        return {"mean_": "f", "scale_": "", "n_atoms_": "", "B_": "f+1 m", "w_": "m q", "b_": "q"}

    def _sizes(self) -> dict[str, int]:
        check_real("scale_", self.scale_, positive=True)
        return {"f+1": self.n_features_in_ + 1, "m": self.n_atoms_}


class SupervisedLCCRegressor(Regressor, SupervisedLCC):
    """Regression, for one target or several, on the codes of Mehta and Gray's supervised LCC. Rows are samples.

    n_atoms         m; by default 2√n, and at most 256
    lambda_c        λc, the weight of locality: a larger one gives sparser codes
    lambda_w        λw, the weight of the labels: 0 is plain LCC, and 1 weighs them like the data
    max_iter, tol   stop after max_iter iterations, or when the objective changes by less than the fraction tol
    backend         "fast", "literal", or an object with some of the steps
    nu              ν, which keeps w bounded in training; the abstract has 0
    lambda_r        λr, the penalty of the head
    constant        a coordinate added to each centred and scaled sample, so that those near the mean get a code
    loss            "squared", "absolute", or a `sparseref.lcc.Loss`; it sees targets that are centred and scaled
    head            "ridge", or "loss", which minimises `loss` on the codes
    verbose         True, False, or "auto", which shows progress once a fit has taken ten seconds

    `fit` sets `mean_`, `scale_`, the atoms `B_` (d + 1, m) of the samples [(x − mean_) / scale_, constant], the head
    `w_` (m, q) and `b_` (q,), `n_atoms_`, `n_iter_`, and `history_`.
    """

    LOSSES: ClassVar = {"squared": SQUARED, "absolute": ABSOLUTE}

    def predict(self, X: Any) -> Matrix:
        """The targets of each row of X: (n,) or (n, q), as y was in `fit`."""
        F = self._as_fitted()._outputs(self._samples(X))
        return F[0] if self._y_ndim_ == 1 else F.T

    def _targets(self, y: Any, n: int) -> Matrix:
        as_targets(y, n)
        Y = as_floats("y", y).reshape(n, -1).T
        if len(Y) == 0:
            raise ValueError("y has no columns")
        return Y

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        Y = self._targets(y, len(X))
        self._y_ndim_, self._y_range_ = np.asarray(y).ndim, float(np.ptp(Y, axis=1).max())
        self._train(X, Y, callback)

    def _sample(self, X: Matrix, y: Any, max_error: float | None) -> Sample:
        cap = check_real("max_error", (self._y_range_ or 1) if max_error is None else max_error, positive=True)
        return Regressed(X, self._targets(y, len(X)), resolve(self.backend, STEPS).lcc_code, self._fitted_head, cap)

    def _fields(self) -> Fields:
        return super()._fields() | {"_y_ndim_": "", "_y_range_": ""}

    def _sizes(self) -> dict[str, int]:
        return super()._sizes() | ({"q": 1} if self._y_ndim_ == 1 else {})


class SupervisedLCCClassifier(Classifier, SupervisedLCC):
    """`SupervisedLCCRegressor`, with the same arguments, on targets of ±1: one for each class, or one for two classes.

    `loss` is "squared", "logistic", "hinge", or a `sparseref.lcc.Loss` for such targets. `fit` also sets `classes_`.
    """

    LOSSES: ClassVar = {"squared": SQUARED, "logistic": LOGISTIC, "hinge": HINGE}

    def _scores(self, X: Matrix) -> Matrix:
        F = self._outputs(X)
        scores = np.vstack([-F / 2, F / 2]) if len(F) == 1 else F
        best = scores.max(axis=0)
        return np.where(scores >= best - TIE, best, scores).T

    def _targets(self, labels: Any) -> Matrix:
        C, n = len(self.classes_), len(labels)
        require_memory(6 * C * n, f"A target for each of {C:,} distinct labels in {n:,} samples",
                       "merge classes, or use SupervisedLCCRegressor if y is a quantity")
        Y = np.where(self.classes_[:, None] == labels, 1.0, -1.0)
        return Y[1:] if C == 2 else Y

    def _target_units(self, Y: Matrix) -> tuple[Vector, float]:
        if checked_loss(self.loss, self.LOSSES) == SQUARED:
            return super()._target_units(Y)
        return np.zeros(len(Y)), 1.0  # a margin needs its ±1

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        self.classes_, labels = encode_labels(y, len(X))
        self._train(X, self._targets(self.classes_[labels]), callback, least_atoms=len(self.classes_))

    def _sample(self, X: Matrix, y: Any, max_error: float | None) -> Sample:
        if max_error is not None:
            raise ValueError("max_error is for a regressor: a classifier's loss is its error rate")
        labels = as_labels(y, len(X), self.classes_)
        code = resolve(self.backend, STEPS).lcc_code
        return Classified(X, self._targets(labels), code, self._fitted_head, labels, self.classes_, TIE)

    def _fields(self) -> Fields:
        return super()._fields() | {"classes_": "C"}

    def _sizes(self) -> dict[str, int]:
        C = len(self.classes_)
        return super()._sizes() | {"q": 1 if C == 2 else C}
