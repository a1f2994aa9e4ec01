"""Fisher discrimination dictionary learning (Yang, Zhang, Feng and Zhang, 2011). Samples Z (d, N) are columns.

With unit atoms, and X_i^c the codes of class c on the atoms of class i, it minimises

    Σ_c (‖Z_c − D X^c‖² + ‖Z_c − D_c X_c^c‖² + Σ_{i≠c} ‖D_i X_i^c‖²) + λ1 ‖X‖₁ + λ2 (tr S_W − tr S_B + ‖X‖²),

where S_W and S_B are the scatter of the codes within and between classes. The first sum is
2‖Z‖² − 2⟨DᵀZ ∘ own, X⟩ + ⟨(DᵀD ∘ same) X, X⟩, where `own` is 2 for an atom and a sample of one class, `same` is 2
for two atoms of one class, and both are 1 elsewhere. The last bracket is 2 Σ_j ‖x_j − its class's mean‖² + N ‖mean‖².
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import norm

from sparseref.arrays import Labels, Matrix, Vector
from sparseref.estimators.arguments import as_generator, check_choice, check_integer, check_real
from sparseref.estimators.base import Classifier
from sparseref.estimators.progress import Callback, Progress
from sparseref.estimators.validation import encode_labels
from sparseref.mrc.atoms import sample_atoms
from sparseref.mrc.blocks import classes
from sparseref.solvers.omp import lengths

TRAINING_SWEEPS = 2  # for each iteration; the codes carry over to the next
TEST_SWEEPS = 15     # a fixed number, so that a sample's code does not depend on the others
FEW = 16             # rows that are updated one by one


def row_by_row(H: Matrix, B: Matrix, X: Matrix, best: Callable[[Vector, float], Vector]) -> None:
    """In place, each row k of X in turn becomes best(u, H_kk), where u = B_k − Σ_{j≠k} H_kj X_j.

    A row with H_kk = 0 has no effect on ⟨HX, X⟩, and stays. Halving turns most of the work into matrix products.
    """
    if len(X) > FEW:
        first, second = slice(len(X) // 2), slice(len(X) // 2, None)
        for half, other in [(first, second), (second, first)]:
            row_by_row(H[half, half], B[half] - H[half, other] @ X[other], X[half], best)
        return
    for k in np.flatnonzero(H.diagonal()):
        X[k] = 0
        X[k] = best(B[k] - H[k] @ X, H[k, k])


def sweep(H: Matrix, B: Matrix, X: Matrix, lam: float) -> Matrix:
    """Lower ⟨HX, X⟩ − 2⟨B, X⟩ + lam ‖X‖₁ by minimising over each row in turn.

    Atoms drawn from samples are nearly parallel, and on those this needs far fewer passes than FISTA.
    """
    X = X.copy()
    row_by_row(H, B, X, lambda u, h: (u - np.clip(u, -lam / 2, lam / 2)) / h)
    return X


def doubled(first: Labels, second: Labels) -> Matrix:
    """`own` or `same`: 2 where the labels agree, else 1."""
    return np.where(first[:, None] == second, 2.0, 1.0)


def class_means(X: Matrix, labels: Labels) -> Matrix:
    members = labels[:, None] == classes(labels)
    return np.asarray(X @ (members / members.sum(axis=0)))


def fddl_code(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix, l1: float, l2: float) -> Matrix:
    """Better codes. Up to a constant, 2‖X − target‖² touches the Fisher term at the current X and lies above it."""
    H = D.T @ D * doubled(atom_labels, atom_labels) + 2 * l2 * np.eye(len(X))
    B = D.T @ Z * doubled(atom_labels, labels)
    for _ in range(TRAINING_SWEEPS):
        target = class_means(X, labels) - X.mean(axis=1, keepdims=True) / 2
        X = sweep(H, B + (2 * l2 * target)[:, labels], X, l1)
    return X


def fddl_dictionary(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix) -> Matrix:
    """Each atom in turn becomes the best unit vector. An unused atom stays as it is."""
    S = X @ X.T * doubled(atom_labels, atom_labels)
    T = (X * doubled(atom_labels, labels)) @ Z.T
    atoms = D.T.copy()
    row_by_row(S, T, atoms, lambda u, _: u / (norm(u) or 1))
    return np.where(atoms.any(axis=1), atoms.T, D)


def fddl_objective(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix, l1: float, l2: float) -> float:
    fidelity = norm(Z - D @ X) ** 2
    for i in classes(atom_labels):
        fidelity += norm(Z * (labels == i) - D[:, atom_labels == i] @ X[atom_labels == i]) ** 2
    fisher = 2 * norm(X - class_means(X, labels)[:, labels]) ** 2 + len(labels) * norm(X.mean(axis=1)) ** 2
    return float(fidelity + l1 * np.abs(X).sum() + l2 * fisher)


class FDDLClassifier(Classifier):
    """FDDL, on samples scaled to unit length.

    `test_codes="collaborative"` is its authors' global classifier: one code on all atoms, judged for each class by
    the residual and by the distance from the class's mean code. "separate" is their local one: a code on each
    class's atoms, drawn toward that mean, judged by its cost. `mean_weight` weighs that distance in both.
    """

    def __init__(
        self, n_atoms: int = 20, l1_penalty: float = 0.05, fisher_penalty: float = 0.005, mean_weight: float = 0.005,
        test_codes: str = "separate", max_iter: int = 10, random_state: Any = 0,
    ) -> None:
        self.n_atoms = n_atoms
        self.l1_penalty = l1_penalty
        self.fisher_penalty = fisher_penalty
        self.mean_weight = mean_weight
        self.test_codes = test_codes
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        self.classes_, labels = encode_labels(y, len(X))
        check_choice("test_codes", self.test_codes, ["separate", "collaborative"])
        check_real("mean_weight", self.mean_weight)
        self.atom_labels_ = np.repeat(np.arange(len(self.classes_)), check_integer("n_atoms", self.n_atoms))
        self._train(X.T / lengths(X.T), labels, Progress(self, callback))

    def _train(self, Z: Matrix, labels: Labels, progress: Progress) -> None:
        penalties = check_real("l1_penalty", self.l1_penalty), check_real("fisher_penalty", self.fisher_penalty)
        self.D_ = sample_atoms(Z, labels, self.atom_labels_, as_generator(self.random_state))
        X = np.zeros((len(self.atom_labels_), len(labels)))
        while True:
            X = fddl_code(Z, labels, self.D_, self.atom_labels_, X, *penalties)
            self.D_ = fddl_dictionary(Z, labels, self.D_, self.atom_labels_, X)
            self.mean_codes_ = class_means(X, labels)
            if progress.done({"objective": fddl_objective(Z, labels, self.D_, self.atom_labels_, X, *penalties)}):
                break

    def _scores(self, X: Matrix) -> Matrix:
        Z, costs = X.T / lengths(X.T), []
        joint = self._code(self.D_, Z, np.zeros((1, 1)), 0) if self.test_codes == "collaborative" else None
        for c in classes(self.atom_labels_):
            own, mean = self.atom_labels_ == c, self.mean_codes_[:, [c]]
            if joint is None:
                x = self._code(self.D_[:, own], Z, mean[own], self.mean_weight)
                cost = self.l1_penalty * np.abs(x).sum(axis=0) + self.mean_weight * norm(x - mean[own], axis=0) ** 2
            else:
                x, cost = joint[own], self.mean_weight * norm(joint - mean, axis=0) ** 2
            costs.append(cost + norm(Z - self.D_[:, own] @ x, axis=0) ** 2)
        return -np.array(costs).T

    def _code(self, D: Matrix, Z: Matrix, mean: Matrix, weight: float) -> Matrix:
        """Approximately, the X that minimises ‖Z − DX‖² + l1_penalty ‖X‖₁ + weight ‖X − mean‖²."""
        H, B = D.T @ D + weight * np.eye(D.shape[1]), D.T @ Z + weight * mean
        X = np.zeros_like(B)
        for _ in range(TEST_SWEEPS):
            X = sweep(H, B, X, self.l1_penalty)
        return X
