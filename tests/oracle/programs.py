"""Both papers as whole programs that dump what they compute. Their steps are right, and `twists` lie between them.

They share no code with the package, and compute in the type that they are asked to.
"""

import numpy as np

from oracle import ports


def unit(D):
    lengths = np.linalg.norm(D, axis=0)
    return np.where(lengths > 0, lengths, 1).astype(D.dtype)


def mrc(Y, labels, Y_new, *twists, dtype=np.float64, d=6, n_atoms=4, T0=2, gamma=0.02, iterations=2, alpha=None):
    rng, C = np.random.default_rng(0), labels.max() + 1
    atom_labels = np.arange(n_atoms * C) % C
    dump = {"Y": Y, "Y_new": Y_new, "gamma": gamma, "labels": labels, "atom_labels": atom_labels, "d": d, "T0": T0,
            "iterations": iterations} | ({"alpha": alpha} if alpha else {})
    printed = "printed" if "as printed" in twists else "mrc"
    alpha = None if "the paper's alpha" in twists else alpha
    if "polynomial" in twists:
        dump |= {"degree": 2, "coef0": 1}

    def kernel(P, gamma):
        Q, P = Y.astype(dtype), P.astype(dtype)
        if "polynomial" in twists:
            return (gamma * Q.T @ P + 1) ** 2
        return np.exp(-gamma * ports.expanded_distances(P, Q))

    def cleaned(D):
        return D * (unit(D) > 1e-9)

    K = kernel(Y, gamma)
    A = getattr(ports, f"{printed}_init")(K, d)
    if "another start of A" in twists:
        A = dump["start_A"] = ports.mrc_init(K, d + 1)[:, 1:]
    else:
        dump[f"{printed}_init_A"] = A
    Z = A.T @ K
    D = dump["start_D"] = Z @ rng.normal(size=(len(K), len(atom_labels))).astype(dtype)
    D[:, 0] = 0  # so that one atom is unused
    X = None
    for t in range(1, iterations + 1):
        coded_with = cleaned(D) if "atoms not rescaled" in twists else cleaned(D) / unit(D)
        old_X, old_D = X, D if "rescaled for the coder alone" in twists else coded_with
        X = ports.mrc_code(Z, labels, coded_with, atom_labels, T0 - ("T0 - 1" in twists), alpha=alpha)
        dump[f"mrc_code_X_{t}"] = X
        used_X = old_X if "stale codes" in twists and t > 1 else X
        D = dump[f"mrc_dictionary_D_{t}"] = ports.mrc_dictionary(Z, labels, old_D, atom_labels, used_X, alpha=alpha)
        if "rounding for unused atoms" in twists:
            D += 1e-17 * rng.normal(size=D.shape)
        if "rescaled with the codes" in twists:
            D, X = D / unit(D), X * unit(D)[:, None]
        if "rescaled without the codes" in twists:
            D = D / unit(D)
        old_D = D
        A, D = getattr(ports, f"{printed}_transform")(K, labels, A, D, atom_labels, X)
        dump[f"{printed}_transform_A_{t}"], dump[f"{printed}_transform_D_{t}"] = A, D
        Z = Z if "stale Z" in twists else A.T @ K
        D = old_D if "stale D" in twists else D
        if "unused atoms redrawn" in twists or "used atoms redrawn" in twists:
            kept = X.any(axis=1) == ("unused atoms redrawn" in twists)
            D = dump[f"mrc_unused_D_{t}"] = np.where(kept, -3 * D, rng.normal(size=D.shape).astype(dtype))
    K_new = kernel(Y_new, gamma * (1.02 if "another width at test time" in twists else 1))
    if "kernel dumped" in twists:
        dump |= {"K": K, "K_new": K_new}
    T0 -= "T0 - 1 at test" in twists
    R = dump["mrc_residuals_R"] = ports.mrc_residuals(A.T @ K_new, cleaned(D), atom_labels, T0)
    predictions = C - 1 - R[::-1].argmin(axis=0) if "ties go to the last class" in twists else R.argmin(axis=0)
    if "swapped classes" in twists:
        predictions = np.r_[1, 0, 2:C][predictions]
    return dump | {"predictions": predictions + ("one-based predictions" in twists)}


def lcc(X, Y, X_new, *twists, dtype=np.float64, m=5, lambda_c=0.1, iterations=2):
    rng, (lambda_w, nu, lambda_r) = np.random.default_rng(0), (2.0, 0.3, 0.2)
    dump = {"X": X, "Y": Y, "X_new": X_new, "lambda_w": lambda_w, "lambda_c": lambda_c, "nu": nu, "lambda_r": lambda_r,
            "iterations": iterations}
    X, Y, X_new = (M.astype(dtype) for M in (X, Y, X_new))
    B = dump["start_B"] = np.column_stack([(X[:, : m - 1] + X[:, 1:m]) / 2, X[:, 0] + 1000])  # the last is unused
    w, S = np.zeros((m, len(Y)), dtype), None
    if "another start of w" in twists:
        w = dump["start_w"] = rng.normal(size=w.shape).astype(dtype)
    for t in range(1, iterations + 1):
        old_S, old_B, old_w = S, B, w
        S = dump[f"lcc_supervised_code_S_{t}"] = ports.lcc_supervised_code(X, Y, B, w, lambda_w, lambda_c)
        B, w = ports.lcc_basis(X, Y, old_S if "stale codes" in twists and t > 1 else S, B, lambda_c, nu)
        if "unused atoms redrawn" in twists:
            B = np.where(S.any(axis=1), B, (X[:, -m:] + X[:, :m]) / 2)
        dump[f"lcc_basis_B_{t}"], dump[f"lcc_basis_w_{t}"] = B, w
        w = old_w if "stale w" in twists else w
    Phi = dump["lcc_code_S_1"] = ports.lcc_code(X, old_B if "stale B" in twists else B, lambda_c)
    head, b = ports.ridge(S if "the head sees the training codes" in twists else Phi, Y, lambda_r)
    Phi = ports.lcc_code(X_new, B, lambda_c * (1.2 if "another lambda_c at test time" in twists else 1))
    F = (w if "the loop's w predicts" in twists else head).T @ Phi + b[:, None] * ("no intercept" not in twists)
    return dump | {"ridge_w": head, "ridge_b": b, "lcc_code_S_2": Phi,
                   "predictions": F[::-1] if "swapped classes" in twists else F}
