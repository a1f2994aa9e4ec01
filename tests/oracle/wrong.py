"""Wrong implementations, each with one mistake. `named` is what the oracle's diagnosis must say, if anything."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg as la

from oracle import ports


class Wrong(NamedTuple):
    step: str
    mistake: str
    function: Callable
    named: str = ""
    slight: bool = False  # below the resolution of float32, so that only float64 can show it

    def __str__(self):
        return f"{self.step}: {self.mistake}"


def option(step, mistake, named="", slight=False, **options):
    return Wrong(step, mistake, partial(getattr(ports, step), **options), named, slight)


def before(step, mistake, named="", **changes):
    """The right step on changed arguments."""
    def function(**inputs):
        return getattr(ports, step)(**inputs | {name: change(inputs[name]) for name, change in changes.items()})
    return Wrong(step, mistake, function, named)


def after(step, mistake, change, named="", slight=False):
    """The right step with a changed result."""
    return Wrong(step, mistake, lambda **inputs: change(getattr(ports, step)(**inputs), inputs), named, slight)


def single(step):
    function = ports.rounded(getattr(ports, step))
    return Wrong(step, "float32 passed off as float64", function, "float32", slight=True)


def raw(correlations, norms, U, picks):
    return np.abs(correlations) * norms


def floored(correlations, norms, U, picks):
    return np.abs(correlations) * norms / (norms + 1e-6)


def first_block(correlations, norms, U, picks):
    return np.abs(correlations[:256])


def order_recursive(correlations, norms, U, picks):
    outside = U - U[:, picks] @ np.linalg.pinv(U[:, picks]) @ U
    return np.abs(correlations) / np.maximum(la.norm(outside, axis=0), 1e-6)


def unit(D):
    return D / np.maximum(la.norm(D, axis=0), 1e-300)


def without_last(X, inputs):
    return X * (np.arange(X.shape[1]) < X.shape[1] - 1)


def jittered(M, V):
    return M @ la.inv(V + 1e-3 * np.eye(len(V)))


def diagonal(M, V):
    return M @ la.pinv(np.diag(np.diag(V)))


def centred(K):
    return K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()


def skipping(V, d):
    return np.delete(V, d - 1, axis=1)[:, :d]


def leading_half(K):
    W = ports.whitening(K)
    return W[:, :(W.shape[1] + 1) // 2]


def by_magnitude(K, labels, A, D, atom_labels, X):
    B, W = la.pinv(A.T @ K) @ D, ports.whitening(K)
    A = W @ la.svd(W.T @ ports.scatter(K, labels, B, atom_labels, X) @ W)[0][:, :A.shape[1]]
    return A, A.T @ K @ B


def whitened_afterwards(K, labels, A, D, atom_labels, X):
    B = la.pinv(A.T @ K) @ D
    A = la.eigh(ports.scatter(K, labels, B, atom_labels, X))[1][:, :A.shape[1]]
    A = A @ la.inv(la.cholesky(A.T @ K @ A))
    return A, A.T @ K @ B


def penalised_intercept(S, Y, lambda_r):
    S = np.vstack([S, np.ones(S.shape[1])])
    w = ports.right_divide(Y @ S.T, S @ S.T + lambda_r * np.eye(len(S))).T
    return w[:-1], w[-1]


def without_intercept(S, Y, lambda_r):
    return ports.right_divide(Y @ S.T, S @ S.T + lambda_r * np.eye(len(S))).T, np.zeros(len(Y))


def plain_inverse(X, Y, S, B, lambda_c, nu):
    V = S @ S.T + lambda_c * np.diag(np.abs(S).sum(axis=1))
    return X @ (S + lambda_c * np.abs(S)).T @ np.linalg.inv(V), ports.lcc_basis(X, Y, S, B, lambda_c, nu)[1]


def refitted(F, Z, P):
    S = ports.exact(F, Z, P)
    return np.column_stack([la.pinv(F * (s != 0)) @ z for s, z in zip(S.T, Z.T, strict=True)])


def unsquared(X, B):
    return np.sqrt(ports.squared_distances(X, B))


def zero_on_an_atom(S, inputs):
    return S * ports.squared_distances(inputs["X"], inputs["B"]).all(axis=0)


def one_up(labels):
    return labels + 1


WRONG = [
    option("omp", "raw correlations", "raw correlations", score=raw),
    option("omp", "signed correlations", "signed", score=lambda correlations, *rest: correlations),
    option("omp", "order-recursive pursuit", "order-recursive", score=order_recursive),
    option("omp", "matching pursuit without the refit", orthogonal=False),
    option("omp", "an absolute stopping threshold", stop=lambda z: 1e-7),
    option("omp", "stopping at a fifth of the sample", stop=lambda z: 0.2 * la.norm(z)),
    option("omp", "an absolute floor on the atoms' lengths", score=floored),
    option("omp", "no stopping threshold", stop=lambda z: -1, solve=ports.by_pinv, guarded=False),
    option("omp", "a ridge on the Gram matrix", solve=lambda D, z: jittered(z @ D, D.T @ D)),
    before("omp", "codes for unit atoms", "not scaled back", D=unit),
    before("omp", "one atom too many", "one atom more", T0=lambda T0: T0 + 1),
    before("omp", "one atom too few", "one atom fewer", T0=lambda T0: T0 - 1),
    after("omp", "a transposed result", lambda X, inputs: X.T, "transposed"),
    after("omp", "the last sample left out", without_last),
    after("omp", "small codes cut at an absolute threshold", lambda X, inputs: X * (np.abs(X) > 1e-6)),
    single("omp"),

    Wrong("mrc_init", "Figure 1 as printed", lambda K, d: la.eigh(K)[1][:, :-d - 1:-1], "Figure 1 as printed"),
    Wrong("mrc_init", "the weakest eigenvectors", lambda K, d: ports.whitening(K)[:, -d:]),
    Wrong("mrc_init", "one eigenvector skipped", lambda K, d: skipping(ports.whitening(K), d)),
    after("mrc_init", "scaled by the eigenvalue, not its root", lambda A, inputs: A * la.norm(A, axis=0)),
    after("mrc_init", "a transposed result", lambda A, inputs: A.T, "transposed"),
    before("mrc_init", "a centred kernel", K=centred),
    before("mrc_init", "an absolute jitter on K", K=lambda K: K + 1e-6 * np.eye(len(K))),
    single("mrc_init"),

    option("mrc_code", "alpha for sqrt(alpha)", "alpha for sqrt(alpha)", gamma=lambda C: C / (C - 1)),
    option("mrc_code", "alpha by integer division", "alpha = 1", gamma=lambda C: (C // (C - 1)) ** 0.5),
    option("mrc_code", "alpha fixed at 2", gamma=lambda C: 2**0.5),
    option("mrc_code", "no penalty", "no penalty", gamma=lambda C: 0),
    option("mrc_code", "the own class penalised too", own=1),
    option("mrc_code", "one block for all wrong classes", merged=True),
    option("mrc_code", "raw correlations", "raw correlations", score=raw),
    option("mrc_code", "an absolute stopping threshold", stop=lambda z: 1e-7),
    before("mrc_code", "one-based labels", "one-based", labels=one_up, atom_labels=one_up),
    before("mrc_code", "labels taken to be sorted", labels=np.sort),
    before("mrc_code", "atoms taken to be sorted", atom_labels=np.sort),

    option("mrc_dictionary", "every class sees the old D", "old D", in_turn=False),
    option("mrc_dictionary", "classes in reverse order", order=reversed),
    option("mrc_dictionary", "two sweeps", order=lambda classes: 2 * list(classes)),
    option("mrc_dictionary", "a loop over 1..C", "one-based", order=lambda classes: classes[1:]),
    option("mrc_dictionary", "alpha for 1 + alpha", weight=lambda C: 1 / (C - 1)),
    option("mrc_dictionary", "sqrt(alpha) for alpha", "square root", weight=lambda C: (C / (C - 1)) ** 0.5),
    option("mrc_dictionary", "no penalty", "no penalty", weight=lambda C: 0),
    option("mrc_dictionary", "an absolute jitter on V", divide=jittered),
    option("mrc_dictionary", "a rank cutoff of 1e-4", slight=True, divide=lambda M, V: M @ la.pinvh(V, rtol=1e-4)),
    after("mrc_dictionary", "atoms rescaled", lambda D, inputs: unit(D), "rescaled"),
    single("mrc_dictionary"),

    option("mrc_transform", "Figure 1 as printed", "Figure 1 as printed", basis=lambda K: np.eye(len(K))),
    Wrong("mrc_transform", "plain eigenvectors, whitened afterwards", whitened_afterwards),
    Wrong("mrc_transform", "eigenvalues sorted by magnitude", by_magnitude),
    option("mrc_transform", "the largest eigenvalues", choose=lambda V, d: V[:, -d:]),
    option("mrc_transform", "one eigenvector skipped", choose=skipping),
    option("mrc_transform", "no factor C - 1 in R1", own=lambda C: 1),
    option("mrc_transform", "C for C - 1 in R1", own=lambda C: C),
    option("mrc_transform", "R1 + R2", other=-1),
    option("mrc_transform", "B = A D for (17)", coefficients=lambda K, A, D: A @ D),
    option("mrc_transform", "a rank cutoff of 1e-4", slight=True, basis=partial(ports.whitening, cutoff=1e-4)),
    option("mrc_transform", "only the leading half of K", basis=leading_half),
    after("mrc_transform", "D left as it was", lambda out, inputs: (out[0], inputs["D"]), "D is returned unchanged"),
    after("mrc_transform", "A left as it was", lambda out, inputs: (inputs["A"], inputs["D"]), "returned unchanged"),
    after("mrc_transform", "A reordered without D", lambda out, inputs: (out[0][:, ::-1], out[1])),

    option("mrc_residuals", "collaborative codes", together=True),
    option("mrc_residuals", "raw correlations", "raw correlations", score=raw),
    option("mrc_residuals", "an absolute stopping threshold", stop=lambda z: 1e-7),
    after("mrc_residuals", "lengths, not squares", lambda R, inputs: np.sqrt(R), "not its square"),
    after("mrc_residuals", "a transposed result", lambda R, inputs: R.T, "transposed"),
    before("mrc_residuals", "one-based labels", "one-based", atom_labels=one_up),
    before("mrc_residuals", "no cap on the atoms", T0=lambda T0: 1000),

    before("lcc_code", "lambda_c halved", "lambda_c halved", lambda_c=lambda value: value / 2),
    before("lcc_code", "lambda_c doubled", "lambda_c doubled", lambda_c=lambda value: value * 2),
    option("lcc_code", "the unsquared distance", "unsquared", distances=unsquared),
    option("lcc_code", "a plain lasso", "plain lasso", distances=lambda X, B: 0 * B.T @ X + 1),
    option("lcc_code", "an absolute floor on distances", distances=lambda X, B: ports.squared_distances(X, B) + 1e-8),
    option("lcc_code", "distances by expanding the square", slight=True,
           distances=ports.expanded_distances),
    option("lcc_code", "non-negative codes", solver=partial(ports.fista, iterations=300, lowest=0)),
    option("lcc_code", "five iterations", solver=partial(ports.fista, iterations=5)),
    option("lcc_code", "least squares on the support", solver=refitted),
    after("lcc_code", "a zero code for a sample on an atom", zero_on_an_atom),
    after("lcc_code", "small codes cut at an absolute threshold", lambda S, inputs: S * (np.abs(S) > 1e-3)),
    after("lcc_code", "a transposed result", lambda S, inputs: S.T, "transposed"),

    before("lcc_supervised_code", "lambda_w for its root", "lambda_w for sqrt", lambda_w=lambda value: value**2),
    before("lcc_supervised_code", "labels ignored", "lambda_w ignored", lambda_w=lambda value: 0),
    before("lcc_supervised_code", "lambda_c halved", "lambda_c halved", lambda_c=lambda value: value / 2),
    before("lcc_supervised_code", "only the last target", Y=lambda Y: Y[-1:], w=lambda w: w[:, -1:]),
    option("lcc_supervised_code", "labels in the distances", "label rows", with_labels=True),
    option("lcc_supervised_code", "the unsquared distance", "unsquared", distances=unsquared),

    before("lcc_basis", "no locality term", "lambda_c ignored", lambda_c=lambda value: 0),
    before("lcc_basis", "lambda_c halved", "lambda_c halved", lambda_c=lambda value: value / 2),
    before("lcc_basis", "nu ignored", "nu ignored", nu=lambda value: 0),
    option("lcc_basis", "S for its absolute value", magnitude=lambda S: S),
    option("lcc_basis", "atoms pulled to zero, not to the samples", pull=0),
    option("lcc_basis", "atoms updated one by one", divide=diagonal),
    option("lcc_basis", "an absolute jitter", divide=jittered),
    Wrong("lcc_basis", "a plain inverse", plain_inverse),
    after("lcc_basis", "atoms rescaled", lambda out, inputs: (unit(out[0]), out[1])),

    Wrong("ridge", "a penalised intercept", penalised_intercept),
    Wrong("ridge", "no intercept", without_intercept, "no intercept"),
    Wrong("ridge", "a mean loss", lambda S, Y, lambda_r: ports.ridge(S, Y, lambda_r * S.shape[1]), "times n"),
    before("ridge", "lambda_r squared", "lambda_r for sqrt", lambda_r=lambda value: value**2),
    after("ridge", "b = mean(Y)", lambda out, inputs: (out[0], inputs["Y"].mean(axis=1))),
    after("ridge", "a transposed w", lambda out, inputs: (out[0].T, out[1]), "transposed"),
    single("ridge"),

    Wrong("printed_init", "scaled so that A'KA = I", ports.mrc_init, "call the function mrc_init"),
    Wrong("printed_init", "the weakest eigenvectors", lambda K, d: la.eigh(K)[1][:, :d]),
    Wrong("printed_init", "one eigenvector skipped", lambda K, d: skipping(la.eigh(K)[1][:, ::-1], d)),

    Wrong("printed_transform", "the step with A'KA = I", ports.mrc_transform, "call the function mrc_transform"),
    option("printed_transform", "the largest eigenvalues", choose=lambda V, d: V[:, -d:]),
    option("printed_transform", "no factor C - 1 in R1", own=lambda C: 1),
    after("printed_transform", "D left as it was", lambda out, inputs: (out[0], inputs["D"]), "returned unchanged"),

    before("l1_code", "lam doubled", "lam doubled", lam=lambda value: 2 * value)._replace(slight=True),
    option("l1_code", "no penalty on the wrong classes", "no penalty", gamma=lambda C: 0),
    Wrong("l1_code", "OMP in place of the lasso", lambda lam, **inputs: ports.mrc_code(**inputs)),
]
for step in ("omp", "mrc_code", "mrc_residuals"):
    WRONG += [
        option(step, "only the first 256 atoms are searched", score=first_block),
        before(step, "room for only 16 picks", T0=lambda T0: min(T0, 16)),
    ]
