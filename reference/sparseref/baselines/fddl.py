"""Fisher discrimination dictionary learning (Yang, Zhang, Feng and Zhang, 2011). Samples Z (d, N) are columns.

With unit atoms, and X_i^c the codes of class c on the atoms of class i, it minimises

    Σ_c (‖Z_c − D X^c‖² + ‖Z_c − D_c X_c^c‖² + Σ_{i≠c} ‖D_i X_i^c‖²) + λ1 ‖X‖₁ + λ2 (tr S_W − tr S_B + ‖X‖²),

where S_W and S_B are the scatter of the codes within and between classes. The first sum is
2‖Z‖² − 2⟨DᵀZ ∘ own, X⟩ + ⟨(DᵀD ∘ same) X, X⟩, where `own` is 2 for an atom and a sample of one class, `same` is 2
for two atoms of one class, and both are 1 elsewhere. The last bracket is 2 Σ_j ‖x_j − its class's mean‖² + N ‖mean‖².
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.linalg import norm
from scipy.sparse import csr_array

from sparseref.baselines.base import Baseline, unit_columns
from sparseref.baselines.lasso import allowed_miss, lasso_codes
from sparseref.estimators.progress import Callback
from sparseref.mrc.atoms import sample_atoms
from sparseref.mrc.blocks import classes
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.plumbing.checks import as_generator, check_choice, check_real, warn

TOLERANCE = 0.05   # of the training codes. They only steer the atoms, whose next move changes them far more
MAX_ROUNDS = 1000  # of `fddl_code`; one to three are typical
FEW = 16           # atoms that are updated one by one
SPARSE = 30        # a sparse product is quicker once fewer than one entry in so many is nonzero


def doubled(first: Labels, second: Labels) -> Matrix:
    """`own` or `same`: 2 where the labels agree, else 1."""
    return np.asarray((first[:, None] == second) + np.int8(1))


def class_means(X: Matrix, labels: Labels) -> Matrix:
    members = labels[:, None] == classes(labels)
    return np.asarray(X @ (members / members.sum(axis=0)))


def compact(X: Matrix) -> Any:
    """X, as a sparse matrix if that makes products with it quicker."""
    return csr_array(X) if np.count_nonzero(X) < X.size / SPARSE else X


def fddl_code(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix, l1: float, l2: float) -> Matrix:
    """The best codes for these atoms, starting from X.

    Up to a constant, 2‖X − target‖² touches the Fisher term at the current X and lies above it, which leaves a lasso
    for each sample. Once the target stays put, the lassos' optimality conditions are those of the whole.
    """

    def pull(X: Matrix) -> Matrix:
        """2 λ2 times each class's target."""
        return np.asarray(2 * l2 * class_means(X, labels) - l2 * X.mean(axis=1, keepdims=True))

    H = D.T @ D * doubled(atom_labels, atom_labels) + 2 * l2 * np.eye(len(X))
    B = (Z.T @ D * doubled(labels, atom_labels)).T
    allowed = allowed_miss(l1, TOLERANCE)
    pulls = pull(X)
    for _ in range(MAX_ROUNDS):
        X = lasso_codes(H, B + pulls[:, labels], l1, X, TOLERANCE)
        before = pulls
        pulls = pull(X)
        moved = np.abs(pulls - before).max()
        if moved <= allowed:
            return X
    warn(f"FDDL's codes did not converge in {MAX_ROUNDS} rounds: the Fisher term's pull still moves by {moved:.2g}, "
         f"where {allowed:.2g} is allowed. A smaller fisher_penalty converges sooner")
    return X


def fddl_dictionary(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix) -> Matrix:
    """Each atom in turn becomes the best unit vector. An unused atom stays as it is."""
    codes = compact(X)
    S = csr_array(codes @ codes.T).toarray() * doubled(atom_labels, atom_labels)
    T = codes * doubled(atom_labels, labels) @ Z.T
    atoms = D.T.copy()
    atom_by_atom(S, T, atoms)
    return atoms.T


def atom_by_atom(S: Matrix, T: Matrix, atoms: Matrix) -> None:
    """In place, row k in turn takes the direction of T_k − Σ_{j≠k} S_kj atoms_j. Halving makes most of it products."""
    if len(atoms) > FEW:
        first = slice(len(atoms) // 2)
        second = slice(len(atoms) // 2, None)
        for half, other in [(first, second), (second, first)]:
            atom_by_atom(S[half, half], T[half] - S[half, other] @ atoms[other], atoms[half])
        return
    for k in range(len(atoms)):
        u = T[k] - S[k] @ atoms + S[k, k] * atoms[k]
        if u.any():
            atoms[k] = u / norm(u)


def fddl_objective(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix, l1: float, l2: float) -> float:
    codes = compact(X)
    fidelity = norm(Z - D @ codes) ** 2
    for i in classes(atom_labels):
        own = np.flatnonzero(atom_labels == i)
        fidelity += norm(Z * (labels == i) - D[:, own] @ codes[own]) ** 2
    fisher = 2 * norm(X - class_means(X, labels)[:, labels]) ** 2 + len(labels) * norm(X.mean(axis=1)) ** 2
    return float(fidelity + l1 * np.abs(X).sum() + l2 * fisher)


class FDDLClassifier(Baseline):
    """FDDL, on samples scaled to unit length.

    `test_codes="collaborative"` is its authors' global classifier: one code on all atoms, judged for each class by
    the residual and by the distance from the class's mean code. "separate" is their local one: a code on each
    class's atoms, drawn toward that mean, judged by its cost. `mean_weight` weighs that distance in both.
    `max_iter` is a count of iterations. By default they go on until the objective has settled.
    """

    def __init__(
        self, n_atoms: int = 20, l1_penalty: float = 0.05, fisher_penalty: float = 0.005, mean_weight: float = 0.005,
        test_codes: str = "separate", max_iter: int | None = None, random_state: Any = 0,
    ) -> None:
        self.n_atoms = n_atoms
        self.l1_penalty = l1_penalty
        self.fisher_penalty = fisher_penalty
        self.mean_weight = mean_weight
        self.test_codes = test_codes
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        labels = self._labels(X, y)
        check_choice("test_codes", self.test_codes, ["separate", "collaborative"])
        check_real("mean_weight", self.mean_weight)
        self.atom_labels_ = self._atom_labels(X, self.n_atoms, collaborative=True)
        self._train(self._objectives(unit_columns(X.T), labels), callback)

    def _objectives(self, Z: Matrix, labels: Labels) -> Iterator[float]:
        l1 = check_real("l1_penalty", self.l1_penalty)
        l2 = check_real("fisher_penalty", self.fisher_penalty)
        self.D_ = sample_atoms(Z, labels, self.atom_labels_, as_generator(self.random_state))
        X = np.zeros((len(self.atom_labels_), len(labels)))
        while True:
            X = fddl_code(Z, labels, self.D_, self.atom_labels_, X, l1, l2)
            self.D_ = fddl_dictionary(Z, labels, self.D_, self.atom_labels_, X)
            self.mean_codes_ = class_means(X, labels)
            yield fddl_objective(Z, labels, self.D_, self.atom_labels_, X, l1, l2)

    def _costs(self, Z: Matrix) -> Matrix:
        costs = []
        joint = None
        if self.test_codes == "collaborative":
            joint = self._code(self.D_, Z, mean=np.zeros((1, 1)), weight=0)
        for c in classes(self.atom_labels_):
            own = self.atom_labels_ == c
            mean = self.mean_codes_[:, [c]]
            if joint is None:
                x = self._code(self.D_[:, own], Z, mean[own], self.mean_weight)
                cost = self.l1_penalty * np.abs(x).sum(axis=0) + self.mean_weight * norm(x - mean[own], axis=0) ** 2
            else:
                x = joint[own]
                cost = self.mean_weight * norm(joint - mean, axis=0) ** 2
            costs.append(cost + norm(Z - self.D_[:, own] @ x, axis=0) ** 2)
        return np.array(costs)

    def _code(self, D: Matrix, Z: Matrix, mean: Matrix, weight: float) -> Matrix:
        """The X that minimises ‖Z − DX‖² + l1_penalty ‖X‖₁ + weight ‖X − mean‖²."""
        return lasso_codes(D.T @ D + weight * np.eye(D.shape[1]), D.T @ Z + weight * mean, self.l1_penalty)
