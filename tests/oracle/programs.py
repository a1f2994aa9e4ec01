"""Both papers as whole programs that dump what they compute. Their steps are right, and `twists` lie between them.

They share no code with the package, and compute in the type that they are asked to.
"""

from functools import cache

import numpy as np

from oracle import ports
from sparseref.experiments.digits import load_digits


@cache
def data(seed=0):
    """24 digits of three classes with their labels, and 8 new ones."""
    images, digits = load_digits()
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(digits < 3))[:32]
    return images[rows[:24]].T / 255, digits[rows[:24]].astype(int), images[rows[24:]].T / 255


def dump_of(paper, *twists, precision="float64", seed=0, **settings):
    Y, labels, Y_new = data(seed)
    dtype = np.dtype(precision).type
    if paper == "mrc":
        return mrc(Y, labels, Y_new, *twists, dtype=dtype, **settings)
    targets = np.where(labels == np.arange(3)[:, None], 1.0, -1.0)
    return lcc(Y, targets, Y_new, *twists, dtype=dtype, **settings)


def chooser(twists):
    def choose(right, wrong):
        """The value in `wrong` for a twist that the program has, or else the right one."""
        return next((wrong[twist] for twist in twists if twist in wrong), right)

    return choose


def unit(D):
    lengths = np.linalg.norm(D, axis=0)
    return np.where(lengths > 0, lengths, 1).astype(D.dtype)


def cleaned(D):
    return D * (unit(D) > 1e-9)


def centred(M):
    return M - M.mean(axis=1, keepdims=True)


def column_major(M):
    """What a row-major reader makes of a column-major buffer."""
    return M.flatten(order="F").reshape(M.shape)


def mrc(Y, labels, Y_new, *twists, dtype=np.float64, d=6, n_atoms=4, T0=2, gamma=0.02, iterations=2, alpha=None):
    choose = chooser(twists)
    rng = np.random.default_rng(0)
    C = labels.max() + 1
    atom_labels = np.arange(n_atoms * C) % C
    dump = {"Y": Y, "Y_new": Y_new, "gamma": gamma, "labels": labels, "atom_labels": atom_labels, "d": d, "T0": T0,
            "iterations": iterations}
    if alpha:
        dump["alpha"] = alpha
    alpha = choose(alpha, {"alpha = 1": 1.0})
    printed = choose("mrc", {"as printed": "printed"})
    is_polynomial = any(twist.startswith("polynomial") for twist in twists)
    if is_polynomial:
        dump |= {"degree": 2, "coef0": 1}

    def kernel(P, gamma, degree=2):
        Q = Y.astype(dtype)
        P = P.astype(dtype)
        if is_polynomial:
            return (gamma * Q.T @ P + choose(1, {"polynomial without coef0": 0})) ** degree
        squares = ports.expanded_distances(P, Q)
        return np.exp(-gamma * choose(squares, {"distances not squared": np.sqrt(np.abs(squares)),
                                                "a half in the exponent": squares / 2}))

    K = kernel(Y, choose(gamma, {"another width in training": gamma / 7}))
    K = choose(K, {"kernel centred": centred(centred(K).T), "a ridge on the kernel": K + np.eye(len(K), dtype=dtype)})
    A = getattr(ports, f"{printed}_init")(K, d)
    if "another start of A" in twists:
        A = dump["start_A"] = ports.mrc_init(K, d + 1)[:, 1:]
    else:
        dump[f"{printed}_init_A"] = choose(A, {"A dumped column-major": column_major(A)})
    first_A = A
    Z = A.T @ K
    D = dump["start_D"] = Z @ rng.normal(size=(len(K), len(atom_labels))).astype(dtype)
    D[:, 0] = 0  # so that one atom is unused
    Z = choose(Z, {"Z centred": centred(Z), "Z column-major": column_major(Z)})
    X = None
    for t in range(1, iterations + 1):
        coded_with = choose(cleaned(D) / unit(D), {"atoms not rescaled": cleaned(D)})
        old_D = choose(coded_with, {"rescaled for the coder alone": D})
        old_X = X
        X = ports.mrc_code(Z, labels, coded_with, choose(atom_labels, {"atoms taken as blocks": np.sort(atom_labels)}),
                           choose(T0, {"T0 - 1": T0 - 1, "T0 + 1": T0 + 1}), alpha=alpha)
        if "codes not cleared" in twists and t > 1:
            X = np.where(X != 0, X, old_X)
        dump[f"mrc_code_X_{t}"] = choose(X, {"codes dumped column-major": column_major(X)})

        used_X = old_X if "stale codes" in twists and t > 1 else X
        used_X = choose(used_X, {"stage 2 skips the last sample": X * (np.arange(len(K)) < len(K) - 1)})
        D = ports.mrc_dictionary(Z, choose(labels, {"labels taken as sorted": np.sort(labels)}), old_D, atom_labels,
                                 used_X, alpha=choose(alpha, {"no alpha in stage 2": 0.0}))
        D = dump[f"mrc_dictionary_D_{t}"] = choose(D, {"stage 2 goes half the way": (D + old_D) / 2})
        if "rounding for unused atoms" in twists:
            D += 1e-17 * rng.normal(size=D.shape)
        if "rescaled with the codes" in twists:
            X = X * unit(D)[:, None]
            D = D / unit(D)
        D = choose(D, {"rescaled without the codes": D / unit(D), "stage 3 gets the old atoms": old_D})

        old_A = A
        old_D = D
        A, D = getattr(ports, f"{printed}_transform")(K, labels, choose(A, {"stage 3 gets the first A": first_A}), D,
                                                      atom_labels, X)
        dump[f"{printed}_transform_A_{t}"] = A
        dump[f"{printed}_transform_D_{t}"] = D
        Z = choose(A.T @ K, {"stale Z": Z})
        D = choose(D, {"stale D": old_D})
        if "unused atoms redrawn" in twists or "used atoms redrawn" in twists:
            kept = X.any(axis=1) == ("unused atoms redrawn" in twists)
            D = dump[f"mrc_unused_D_{t}"] = np.where(kept, -3 * D, rng.normal(size=D.shape).astype(dtype))
        if "the last but one model predicts" in twists and t == iterations - 1:
            checkpoint = A, D

    Y_new = choose(Y_new, {"new samples centred": centred(Y_new), "new samples normalised": Y_new / unit(Y_new)})
    new_gamma = choose(gamma, {"another width at test time": 1.02 * gamma, "gamma doubled at test time": 2 * gamma})
    K_new = kernel(Y_new, new_gamma, degree=choose(2, {"polynomial of degree 3 at test time": 3}))
    if "kernel dumped" in twists:
        dump |= {"K": K, "K_new": K_new}
    A = choose(A, {"the last but one A predicts": old_A, "the first A predicts": first_A})
    D = choose(D, {"the D of stage 2 predicts": old_D})
    if "the last but one model predicts" in twists:
        A, D = checkpoint
    R = ports.mrc_residuals(A.T @ K_new, cleaned(D), atom_labels, choose(T0, {"T0 - 1 at test": T0 - 1}))
    R = dump["mrc_residuals_R"] = choose(R, {"classes in reverse": R[::-1]})
    best = R.argmin(axis=0)
    dump["predictions"] = choose(best, {
        "ties go to the last class": C - 1 - R[::-1].argmin(axis=0),
        "swapped classes": np.r_[1, 0, 2:C][best],
        "one-based predictions": best + 1,
        "the largest residual wins": R.argmax(axis=0),
        "predictions shifted by one sample": np.roll(best, 1),
    })
    return dump


def lcc(X, Y, X_new, *twists, dtype=np.float64, m=5, lambda_c=0.1, iterations=2):
    choose = chooser(twists)
    rng = np.random.default_rng(0)
    lambda_w = 2.0
    lambda_r = 0.2
    nu = 0.3
    dump = {"X": X, "Y": Y, "X_new": X_new, "lambda_w": lambda_w, "lambda_c": lambda_c, "nu": nu, "lambda_r": lambda_r,
            "iterations": iterations}
    X, Y, X_new = (M.astype(dtype) for M in (X, Y, X_new))
    first_B = dump["start_B"] = np.column_stack([(X[:, : m - 1] + X[:, 1:m]) / 2, X[:, 0] + 1000])  # the last is unused
    B = first_B
    w = np.zeros((m, len(Y)), dtype)
    if "another start of w" in twists:
        w = dump["start_w"] = rng.normal(size=w.shape).astype(dtype)
    S = None
    for t in range(1, iterations + 1):
        old_S = S
        old_B = B
        old_w = w
        weights = choose((lambda_w, lambda_c), {"lambda_w and lambda_c swapped": (lambda_c, lambda_w),
                                                "lambda_c halved": (lambda_w, lambda_c / 2),
                                                "lambda_w squared": (lambda_w**2, lambda_c)})
        S = ports.lcc_supervised_code(X, Y, choose(B, {"the coder keeps the first B": first_B}), w, *weights)
        S = dump[f"lcc_supervised_code_S_{t}"] = choose(S, {"codes clipped at a half": np.minimum(S, 0.5)})
        B, w = ports.lcc_basis(X, Y, old_S if "stale codes" in twists and t > 1 else S, B,
                               choose(lambda_c, {"lambda_w in the basis step": lambda_w}), choose(nu, {"no nu": 0.0}))
        if "unused atoms redrawn" in twists:
            B = np.where(S.any(axis=1), B, (X[:, -m:] + X[:, :m]) / 2)
        dump[f"lcc_basis_B_{t}"] = choose(B, {"B dumped column-major": column_major(B)})
        dump[f"lcc_basis_w_{t}"] = w
        w = choose(w, {"stale w": old_w})

    Phi = dump["lcc_code_S_1"] = ports.lcc_code(X, choose(B, {"stale B": old_B}), lambda_c)
    head, b = ports.ridge(
        choose(Phi, {"the head sees the training codes": S}),
        choose(Y, {"the head's targets are 0 and 1": (Y + 1) / 2}),
        choose(lambda_r, {"nu for lambda_r": nu, "lambda_r times n": lambda_r * X.shape[1]}),
    )
    Phi = ports.lcc_code(
        choose(X_new, {"new samples centred": centred(X_new)}),
        choose(B, {"the first B at test time": first_B, "B normalised at test time": B / unit(B)}),
        choose(lambda_c, {"another lambda_c at test time": 1.2 * lambda_c}),
    )
    F = choose(head, {"the loop's w predicts": w}).T @ Phi
    F += choose(b, {"no intercept": 0 * b, "intercept subtracted": -b})[:, None]
    predictions = choose(F, {"swapped classes": F[::-1], "predictions squashed": np.tanh(F)})
    return dump | {"ridge_w": head, "ridge_b": b, "lcc_code_S_2": Phi, "predictions": predictions}
