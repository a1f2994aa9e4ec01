"""Supervised local coordinate coding as a regressor and as a classifier."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from sparseref import fast, lcc
from sparseref.estimators import ties
from sparseref.estimators.base import Classifier, Regressor, Transformer
from sparseref.estimators.lcc_certificate import Certificate, certify
from sparseref.estimators.lcc_samples import Classified, Regressed, Sample
from sparseref.estimators.progress import Callback, Progress, Reporter
from sparseref.estimators.rows import blocks_of, from_the_median, lift, mean_and_scale, ordinary_rows, outliers
from sparseref.estimators.storage import Fields, Storable, loadable
from sparseref.estimators.validation import as_labels, as_quantities, encode_labels
from sparseref.fast.lcc import objective_terms
from sparseref.lcc.interface.arguments import checked_loss
from sparseref.lcc.interface.fit import Settings, run
from sparseref.lcc.interface.memory import fit_needs
from sparseref.lcc.interface.steps import steps_for
from sparseref.lcc.loss import ABSOLUTE, HINGE, LOGISTIC, SQUARED, Loss
from sparseref.lcc.train import State, outputs, predictor
from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.plumbing.backend import Adapted, resolve
from sparseref.plumbing.checks import as_generator, check_choice, check_integer, check_real, warn
from sparseref.plumbing.memory import Need, require_memory, require_room

FAST = lcc.Steps.of(fast)
BLOCK = 4096           # the most samples that a prediction codes at once
MOST_ATOMS = 256       # by default, since the time of a fit grows with them
ZERO_SHARE = 0.05      # `fit` warns if more of its samples than this have no code
LARGEST_WEIGHT = 1e30  # beside data of length 1, a larger one leaves nothing of the other terms, and overflows
RISE = 1e-6            # an objective that grows by more than this share of its first value has not merely been rounded


class Task:
    """The targets Y (q, n) as the loss sees them, which is in the units `mean` and `scale`, and the steps for it."""

    def __init__(self, model: "SupervisedLCC", Y: Matrix, reporter: Reporter) -> None:
        loss = model._loss()
        self.mean, self.scale = model._target_units(Y, squared=loss == SQUARED)
        self.targets = ((Y.T - self.mean) / self.scale).T
        self.loss = checked_loss(loss, self.targets)
        self.lambda_r = model.lambda_r
        self.steps = steps_for(model.backend, FAST, self.loss, model.head, reporter.about("head"))

    def in_units_of_Y(self, w: Matrix, b: Vector) -> tuple[Matrix, Vector]:
        return self.scale * w, self.scale * b + self.mean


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
        self, X: Any, y: Any, method: str = "same-sample", *, delta: float = 0.05, max_error: float | None = None,
        independent: bool = False,
    ) -> Certificate:
        """A model made from this one, and a bound on its risk that holds with probability 1 − delta. Print it.

        method       "stability"     X and y may be the training data, and the model stays as it is.
                     "same-sample"   likewise, but the atoms and a new head are rounded, which gives a smaller bound.
                     "split-sample"  X and y are new. The head is fitted again on them, and its change is rounded.
                     "rademacher"    likewise, but the head is not rounded. For a regressor with one target.
                     "hold-out"      X and y are new, and the model stays as it is. The bound is closest to X's loss.
        max_error    a regressor's loss is min(error², max_error²), where error² is a mean over the targets. The
                     default is the range of the training targets.
        independent  True is your word that X is new. Without it, where X must be new, each copy of a training row
                     counts as a full loss, and X is refused if most of its rows are copies. A loaded or unpickled
                     model has no training rows to compare with, and so needs your word.
        """
        model = self._as_fitted()
        rows = self._samples(X)
        model._require_room("A certificate", FAST, rows, model.n_atoms_, len(model.b_))
        return certify(model, model._sample(rows, y, max_error), method, delta, independent)

    def _sample(self, X: Matrix, y: Any, max_error: float | None) -> Sample:
        raise NotImplementedError

    def _width(self) -> int:
        return int(self.n_atoms_)

    def _loss(self) -> Loss:
        return self.LOSSES[self.loss] if isinstance(self.loss, str) else self.loss

    def _task(self, Y: Matrix, reporter: Reporter) -> Task:
        return Task(self, Y, reporter)

    def _blocks(self, X: Matrix) -> Iterator[tuple[Matrix, Matrix]]:
        """φ(x) and wᵀφ(x) + b, for a few rows of X at a time."""
        steps = resolve(self.backend, FAST)
        model = lcc.Model(self.B_, self.w_, self.b_, self.lambda_c)
        for rows in blocks_of(X, BLOCK):
            yield outputs(steps, model, lift(rows, self.mean_, self.scale_, self.constant))

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        return (Phi for Phi, _ in self._blocks(X))

    def _outputs(self, X: Matrix) -> Matrix:
        """wᵀφ(x) + b for each row of X: (q, n)."""
        blocks = []
        zero = 0
        for Phi, F in self._blocks(X):
            blocks.append(F)
            zero += count_zero_codes(Phi)
        if zero:
            warn(f"{zero} of {len(X)} samples have an all-zero code, and get the intercept as their prediction: "
                 f"at lambda_c = {self.lambda_c:g} no atom is near enough to them")
        return np.hstack(blocks)

    def _target_units(self, Y: Matrix, squared: bool) -> tuple[Vector, Vector | float]:
        """The targets' means and scales, with which lambda_w = 1 weighs labels and data equally."""
        raise NotImplementedError

    def _train(self, X: Matrix, Y: Matrix, callback: Callback | None, n_classes: int = 1) -> None:
        self._check_arguments()
        progress = Progress(self, callback)
        rng = as_generator(self.random_state)
        m = self._atom_count(len(X), n_classes)
        self._require_room("A fit", resolve(self.backend, FAST), X, m, len(Y))
        task = self._task(Y, progress)
        settings = Settings(self.lambda_w, self.lambda_c, self.nu, self.lambda_r, task.loss)
        self.mean_, self.scale_ = mean_and_scale(ordinary_rows(X, getattr(self, "feature_names_in_", None)))
        self._tables_seen_ = [X.copy()]
        lifted = lift(X, self.mean_, self.scale_, self.constant)

        def adopt(model: lcc.Model) -> None:
            self.B_ = model.B
            self.n_atoms_ = model.B.shape[1]
            self.w_, self.b_ = task.in_units_of_Y(model.w, model.b)

        def is_last(state: State) -> bool:
            terms = objective_terms(lifted, task.targets, *state, self.lambda_w, self.lambda_c, self.nu, task.loss)
            self._require_descent(task.steps, progress, terms["objective"])
            if callback is not None:  # it is promised a model that can predict
                so_far, _ = predictor(task.steps, lifted, task.targets, state.B, self.lambda_c, self.lambda_r)
                adopt(so_far)
            unused_atoms = int(np.sum(~state.S.any(axis=1)))
            return progress.done({**terms, "unused_atoms": unused_atoms})

        model, Phi = run(task.steps, lifted, task.targets, m, settings, iterations=None, rng=rng, callback=is_last)
        adopt(model)

        zero = count_zero_codes(Phi)
        if zero > ZERO_SHARE * len(X):
            warn(f"{zero} of {len(X)} training samples have an all-zero code: lower lambda_c = {self.lambda_c:g}")
        if self.n_atoms is not None and self.n_atoms_ < self.n_atoms:
            warn(f"n_atoms = {self.n_atoms}, but X has only {self.n_atoms_} distinct rows: using that many atoms")

    def _atom_count(self, n: int, n_classes: int) -> int:
        default = max(n_classes, min(MOST_ATOMS, round(2 * n**0.5)))
        m = min(n, int(self.n_atoms or default))
        if m < n_classes and n_classes > 2:  # two classes share one target
            warn(f"n_atoms = {m} is fewer than the {n_classes} classes, so some may never be predicted")
        return m

    def _require_room(self, job: str, steps: lcc.Steps, X: Matrix, m: int, q: int) -> None:
        n, d = X.shape
        kept = Need("the rows that are kept for certify", n * d, "use fewer samples or features")
        needs = [*fit_needs(steps, n, d, m, q, squared=self._loss() == SQUARED), kept]
        require_room(f"{job} of {m:,} atoms on {n:,} samples of {d:,} features", needs)

    def _require_descent(self, steps: lcc.Steps, progress: Progress, objective: float) -> None:
        """With our steps and a sound loss, the objective never rises. If it does, a user's own loss is at fault."""
        has_own_steps = any(isinstance(step, Adapted) for step in steps.own.values())
        if has_own_steps or isinstance(self.loss, str) or not progress.rows:
            return
        first = progress.rows[0]["objective"]
        last = progress.rows[-1]["objective"]
        if not objective - last <= RISE * abs(first):  # true of NaN too
            raise ValueError("the objective rose, so the parabola of loss is not above it: raise its curvature")

    def _check_arguments(self) -> None:
        for name in ("lambda_c", "lambda_w", "nu", "lambda_r", "constant"):
            if check_real(name, getattr(self, name)) > LARGEST_WEIGHT:
                raise ValueError(f"{name} = {getattr(self, name):g} is too large for data scaled to length 1")
        if self.n_atoms is not None:
            check_integer("n_atoms", self.n_atoms)
        if not isinstance(self.loss, Loss):
            check_choice("loss, if it is no sparseref.lcc.Loss,", self.loss, list(self.LOSSES))
        if self.head is not None:
            check_choice("head", self.head, ["ridge", "loss"])

    def _in_memory_only(self) -> set[str]:
        """The tables that shaped the model, with which `certify` compares rows that should be new."""
        return {"_tables_seen_"}

    def _fields(self) -> Fields:
        return {"mean_": "f", "scale_": "", "n_atoms_": "", "B_": "f+1 m", "w_": "m q", "b_": "q"}

    def _sizes(self) -> dict[str, int]:
        check_real("scale_", self.scale_, positive=True)
        return {"f+1": self.n_features_in_ + 1, "m": self.n_atoms_}


def count_zero_codes(Phi: Matrix) -> int:
    return int(np.sum(~Phi.any(axis=0)))


@loadable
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
    `w_` (m, q) and `b_` (q,), `n_atoms_`, `n_iter_`, and `history_`. That holds `objective`, which with our steps never
    rises, its unweighted terms (`reconstruction`, `loss`, `locality`, `w_norm`), and `unused_atoms`. A loss with a kink
    enters the objective smoothed.
    """

    LOSSES: ClassVar = {"squared": SQUARED, "absolute": ABSOLUTE}

    def predict(self, X: Any) -> Matrix:
        """The targets of each row of X: (n,) or (n, q), as y was in `fit`."""
        F = self._as_fitted()._outputs(self._samples(X))
        return F[0] if self._y_ndim_ == 1 else F.T

    def _target_units(self, Y: Matrix, squared: bool) -> tuple[Vector, Vector]:
        """Each target has its own, and an equal share of the weight. Outliers count only for the squared loss."""
        means = np.empty(len(Y))
        scales = np.empty(len(Y))
        for k in range(len(Y)):
            column = Y[k][:, None]
            if not squared:
                column = column[~outliers(from_the_median(column))]
            mean, scales[k] = mean_and_scale(column)
            means[k] = mean.item()
        n_varying = max(1, int(np.count_nonzero(np.ptp(Y, axis=1))))
        return means, np.sqrt(n_varying) * scales

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        Y = as_quantities(y, len(X))
        self._y_ndim_ = np.asarray(y).ndim
        self._y_range_ = float(np.ptp(Y, axis=1).max())
        self._train(X, Y, callback)

    def _sample(self, X: Matrix, y: Any, max_error: float | None) -> Sample:
        if max_error is None:
            max_error = self._y_range_ or 1  # constant targets have no range
        cap = check_real("max_error", max_error, positive=True)
        return Regressed(self, X, as_quantities(y, len(X)), cap)

    def _fields(self) -> Fields:
        return super()._fields() | {"_y_ndim_": "", "_y_range_": ""}

    def _sizes(self) -> dict[str, int]:
        return super()._sizes() | ({"q": 1} if self._y_ndim_ == 1 else {})


@loadable
class SupervisedLCCClassifier(Classifier, SupervisedLCC):
    """`SupervisedLCCRegressor`, with the same arguments, on targets of ±1: one for each class, or one for two classes.

    `loss` is "squared", "logistic", "hinge", or a `sparseref.lcc.Loss` for such targets. `fit` also sets `classes_`.
    """

    LOSSES: ClassVar = {"squared": SQUARED, "logistic": LOGISTIC, "hinge": HINGE}

    def _scores(self, X: Matrix) -> Matrix:
        F = self._outputs(X)
        if len(F) == 1:  # two classes share one output
            F = np.vstack([-F / 2, F / 2])
        scores = ties.levelled_scores(F.T)
        return self._untied(X, scores, ties.best_classes(scores))

    def _targets(self, labels: Any) -> Matrix:
        C = len(self.classes_)
        n = len(labels)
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
        self._train(X, Y, callback, n_classes=len(self.classes_))

    def _sample(self, X: Matrix, y: Any, max_error: float | None) -> Sample:
        if max_error is not None:
            raise ValueError("max_error is for a regressor: a classifier's loss is its error rate")
        labels = as_labels(y, len(X), self.classes_)
        return Classified(self, X, self._targets(labels), labels)

    def _fields(self) -> Fields:
        return super()._fields() | {"classes_": "C"}

    def _sizes(self) -> dict[str, int]:
        C = len(self.classes_)
        return super()._sizes() | {"q": 1 if C == 2 else C, "L": C}
