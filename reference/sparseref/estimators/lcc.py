"""Supervised local coordinate coding as a regressor and as a classifier."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from sparseref import fast, lcc
from sparseref.estimators.base import Callback, Classifier, Progress, Regressor, Transformer
from sparseref.estimators.lcc_certificate import Certificate, Classified, Regressed, Sample, certify, row_digests
from sparseref.estimators.rows import lift, mean_and_scale, ordinary_rows, outliers
from sparseref.estimators.storage import Fields, Storable
from sparseref.estimators.validation import as_labels, as_quantities, encode_labels
from sparseref.fast.lcc import objective_terms
from sparseref.lcc.interface.arguments import checked_head, checked_loss
from sparseref.lcc.loss import ABSOLUTE, HINGE, LOGISTIC, SQUARED, Loss
from sparseref.lcc.risk import fit_head
from sparseref.lcc.train import outputs, train
from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.plumbing.backend import Adapted, function_of, resolve
from sparseref.plumbing.checks import as_generator, check_choice, check_integer, check_real, warn
from sparseref.plumbing.memory import WORKSPACE, require_memory

FAST = lcc.Steps.of(fast)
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
        head: str | None = None,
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
                   "split-sample"  X and y are new. The head is fitted again on them, and its change is rounded.
                   "rademacher"    likewise, but the head is not rounded. For a regressor with one target.
                   "hold-out"      X and y are new, and the model stays as it is. The bound is closest to the loss on X.
        max_error  a regressor's loss is min(error², max_error²), where error² is a mean over the targets. The default
                   is the range of the training targets.

        Where X must be new, it is refused if it shares more rows with the training data than chance explains.
        """
        model = self._as_fitted()
        return certify(model, model._sample(self._samples(X), y, max_error), method, delta)

    def _sample(self, X: Matrix, y: Any, max_error: float | None) -> Sample:
        raise NotImplementedError

    def _width(self) -> int:
        return int(self.n_atoms_)

    def _steps(self) -> lcc.Steps:
        return resolve(self.backend, FAST)

    def _blocks(self, X: Matrix) -> Iterator[tuple[Matrix, Matrix]]:
        """φ(x) and wᵀφ(x) + b, for a few rows of X at a time."""
        steps, model = self._steps(), lcc.Model(self.B_, self.w_, self.b_, self.lambda_c)
        for rows in np.split(X, range(BLOCK, len(X), BLOCK)):
            yield outputs(steps, model, lift(rows, self.mean_, self.scale_, self.constant))

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        return (Phi for Phi, _ in self._blocks(X))

    def _outputs(self, X: Matrix) -> Matrix:
        """wᵀφ(x) + b for each row of X: (q, n)."""
        blocks, zero = [], 0
        for Phi, F in self._blocks(X):
            blocks.append(F)
            zero += int(np.sum(~Phi.any(axis=0)))
        if zero:
            warn(f"{zero} of {len(X)} samples have an all-zero code, and get the intercept as their prediction: "
                 f"at lambda_c = {self.lambda_c:g} no atom is near enough to them")
        return np.hstack(blocks)

    def _target_units(self, Y: Matrix, squared: bool) -> tuple[Vector, Vector | float]:
        """The targets' means and scales, with which lambda_w = 1 weighs labels and data equally."""
        raise NotImplementedError

    def _task(self, steps: lcc.Steps, Y: Matrix) -> tuple[Matrix, Loss, Callable[[Matrix], tuple[Matrix, Vector]]]:
        """The targets as the loss sees them, that loss, and what fits a head on codes, in the units of Y."""
        loss = self.LOSSES[self.loss] if isinstance(self.loss, str) else self.loss
        mean, scale = self._target_units(Y, squared=loss == SQUARED)
        targets = ((Y.T - mean) / scale).T
        loss = checked_loss(loss, targets)

        def head(Phi: Matrix) -> tuple[Matrix, Vector]:
            w, b = fit_head(steps, Phi, targets, self.lambda_r, loss, self.head)
            return scale * w, scale * b + mean

        return targets, loss, head

    def _train(self, X: Matrix, Y: Matrix, callback: Callback | None, least_atoms: int = 1) -> None:
        self._check_arguments()
        steps, progress, rng = self._steps(), Progress(self, callback), as_generator(self.random_state)
        m = min(len(X), int(self.n_atoms or max(least_atoms, min(256, round(2 * len(X) ** 0.5)))))
        if m < least_atoms and least_atoms > 2:
            warn(f"n_atoms = {m} is fewer than the {least_atoms} classes, so some may never be predicted")
        refuse_hopeless(steps, len(X), X.shape[1], m, len(Y), self.max_iter, squared=self.loss in ("squared", SQUARED))
        self.mean_, self.scale_ = mean_and_scale(ordinary_rows(X, getattr(self, "feature_names_in_", None)))
        self._digests_ = [row_digests(X, Y, self.scale_)]
        lifted = lift(X, self.mean_, self.scale_, self.constant)
        targets, loss, head = self._task(steps, Y)

        B = steps.lcc_atoms(X=lifted, m=m, rng=rng)
        for state in train(steps, lifted, targets, B, self.lambda_w, self.lambda_c, self.nu, loss):
            self.B_, self.n_atoms_ = state.B, state.B.shape[1]
            if callback is not None:  # it is promised a model that can predict
                self.w_, self.b_ = head(steps.lcc_code(X=lifted, B=self.B_, lambda_c=self.lambda_c))
            terms = objective_terms(lifted, targets, *state, self.lambda_w, self.lambda_c, self.nu, loss)
            if progress.done({**terms, "unused_atoms": int(np.sum(~state.S.any(axis=1)))}):
                break
        objective = self.history_["objective"]
        our_steps = not any(isinstance(step, Adapted) for step in vars(steps).values())
        if our_steps and isinstance(self.loss, Loss) and not np.all(np.diff(objective) <= 1e-6 * abs(objective[0])):
            raise ValueError("the objective rose, so the parabola of loss is not above it: raise its curvature")
        Phi = steps.lcc_code(X=lifted, B=self.B_, lambda_c=self.lambda_c)
        self.w_, self.b_ = head(Phi)

        if (zero := int(np.sum(~Phi.any(axis=0)))) > ZERO_SHARE * len(X):
            warn(f"{zero} of {len(X)} training samples have an all-zero code: lower lambda_c = {self.lambda_c:g}")
        if self.n_atoms_ < (self.n_atoms or 0):
            warn(f"n_atoms = {self.n_atoms}, but X has only {self.n_atoms_} distinct rows: using that many atoms")

    def _check_arguments(self) -> None:
        for name in ("lambda_c", "lambda_w", "nu", "lambda_r", "constant"):
            if check_real(name, getattr(self, name)) > 1e30:
                raise ValueError(f"{name} = {getattr(self, name):g} is too large for data scaled to length 1")
        if self.n_atoms is not None:
            check_integer("n_atoms", self.n_atoms)
        if not isinstance(self.loss, Loss):
            check_choice("loss, if it is no sparseref.lcc.Loss,", self.loss, list(self.LOSSES))
        checked_head(self.head)

    def _fields(self) -> Fields:
        return {"mean_": "f", "scale_": "", "n_atoms_": "", "B_": "f+1 m", "w_": "m q", "b_": "q"}

    def _sizes(self) -> dict[str, int]:
        check_real("scale_", self.scale_, positive=True)
        return {"f+1": self.n_features_in_ + 1, "m": self.n_atoms_}


def refuse_hopeless(steps: lcc.Steps, n: int, d: int, m: int, q: int, iterations: int, squared: bool) -> None:
    """Raise at once if a fit cannot fit in memory, or would spend hours in those of its steps that are literal."""
    literal = {name for name, step in steps.literal.items() if function_of(getattr(steps, name)) is step}
    inverses = 3 * min(2**25, min(n, 512) * (1 + min(d + q + 1, m)) ** 2)  # of the supports of a block of samples
    targets = (8 if squared else 24) * n * q  # the factors are measured peaks, rounded up
    floats = 5 * (n + m + 2) * d + 8 * (n + m) * m + targets + inverses + WORKSPACE
    require_memory(floats, f"A fit of {m:,} atoms to {n:,} samples of {d:,} features", "lower n_atoms, or subsample")
    # A pass of the literal lasso takes about 0.2 ms and 5 ns for each entry of B, and each atom used takes one.
    codings = min(int(iterations), 10**9) * ("lcc_supervised_code" in literal) + ("lcc_code" in literal)
    hours = codings * n * min(d + 2, m + 1, 15) * (2e-4 + 5e-9 * d * m) / 3600
    if hours > 1:
        raise ValueError(f"the literal coding steps would take about {hours:.0f} h for {n} samples and {m} atoms: "
                         "use backend='fast', which computes the same steps, or fewer samples")
    if "lcc_supervised_code" in literal:
        require_memory(floats + (d + q + 1) ** 2, "The matrix D of the literal coding step", "use backend='fast'")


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
    loss            "squared", "absolute", or a `sparseref.lcc.Loss`; it sees each target centred and scaled
    head            None or "loss" minimises `loss` on the codes; "ridge" is ridge regression whatever the loss
    verbose         True, False, or "auto", which shows progress once a fit has taken ten seconds

    `fit` sets `mean_`, `scale_`, the atoms `B_` (d + 1, m) of the samples [(x − mean_) / scale_, constant], the head
    `w_` (m, q) and `b_` (q,), `n_atoms_`, `n_iter_`, and `history_`.
    """

    LOSSES: ClassVar = {"squared": SQUARED, "absolute": ABSOLUTE}

    def predict(self, X: Any) -> Matrix:
        """The targets of each row of X: (n,) or (n, q), as y was in `fit`."""
        F = self._as_fitted()._outputs(self._samples(X))
        return F[0] if self._y_ndim_ == 1 else F.T

    def _target_units(self, Y: Matrix, squared: bool) -> tuple[Vector, Vector]:
        """Each target has its own, and an equal share of the weight. Outliers count only for the squared loss."""
        units = [mean_and_scale(y if squared else y[~outliers(y)[0]]) for y in Y[:, :, None]]
        varying = max(1, int(np.count_nonzero(np.ptp(Y, axis=1))))
        return np.concatenate([mean for mean, _ in units]), np.sqrt(varying) * np.array([scale for _, scale in units])

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        Y = as_quantities(y, len(X))
        self._y_ndim_, self._y_range_ = np.asarray(y).ndim, float(np.ptp(Y, axis=1).max())
        self._train(X, Y, callback)

    def _sample(self, X: Matrix, y: Any, max_error: float | None) -> Sample:
        cap = check_real("max_error", (self._y_range_ or 1) if max_error is None else max_error, positive=True)
        return Regressed(self, X, as_quantities(y, len(X)), cap)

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
        tied = scores >= best - TIE
        return self._untied(X, np.where(tied, best, scores).T, tied.T)

    def _targets(self, labels: Any) -> Matrix:
        C, n = len(self.classes_), len(labels)
        require_memory(6 * C * n, f"A target for each of {C:,} distinct labels in {n:,} samples",
                       "merge classes, or use SupervisedLCCRegressor if y is a quantity")
        Y = np.where(self.classes_[:, None] == labels, 1.0, -1.0)
        return Y[1:] if C == 2 else Y

    def _target_units(self, Y: Matrix, squared: bool) -> tuple[Vector, float]:
        return mean_and_scale(Y.T) if squared else (np.zeros(len(Y)), 1.0)  # a margin needs its ±1

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        self.classes_, labels = encode_labels(y, len(X))
        Y = self._targets(self.classes_[labels])
        self._keep_centres(X, labels)
        self._train(X, Y, callback, least_atoms=len(self.classes_))

    def _sample(self, X: Matrix, y: Any, max_error: float | None) -> Sample:
        if max_error is not None:
            raise ValueError("max_error is for a regressor: a classifier's loss is its error rate")
        labels = as_labels(y, len(X), self.classes_)
        return Classified(self, X, self._targets(labels), labels, TIE)

    def _fields(self) -> Fields:
        return super()._fields() | {"classes_": "C"}

    def _sizes(self) -> dict[str, int]:
        C = len(self.classes_)
        return super()._sizes() | {"q": 1 if C == 2 else C, "L": C}
