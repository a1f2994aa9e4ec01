"""How suite/states.npz was made. In tests/, `python -m oracle.make_states` adds the states that it lacks.

A fit takes another path on another BLAS, so its states are stored, and a released one never changes.
"""

from types import SimpleNamespace

import numpy as np

from sparseref import fast, lcc, mrc
from sparseref.experiments.digits import load_digits
from sparseref.oracle.suite import real
from sparseref.plumbing.arrays import dense
from sparseref.plumbing.backend import given


def last_call(step, fit):
    """The arguments of a step's last call in a fit."""
    calls = []

    def spy(**inputs):
        calls.append(inputs)
        return getattr(fast, step)(**inputs)

    fit(SimpleNamespace(**given(fast) | {step: spy}))
    return calls[-1]


def small(values):
    """Single precision halves the file."""
    return {name: dense(value).astype(np.float32) if np.ndim(value) == 2 else value
            for name, value in values.items()}


def mrc_state(points, labels, kernel, d, n_atoms, T0):
    K, states = real.KERNELS[kernel](points), []
    mrc.fit(K, labels, d, n_atoms, T0, 2, steps=fast, callback=states.append)
    A, Z, D, _, atom_labels = states[-1]
    D = (D / np.linalg.norm(D, axis=0)).astype(np.float32).astype(float)
    X = fast.mrc_code(Z, labels, D, atom_labels, T0)
    return small({"labels": labels, "A": A, "D": D, "atom_labels": atom_labels, "X": X, "T0": T0})


def lcc_state(X, Y, m, lambda_c):
    call = last_call("lcc_supervised_code", lambda steps: lcc.fit(X, Y, m, 1, lambda_c, 5, steps=steps))
    return small({"Y": Y, "B": call["B"], "w": call["w"], "S": fast.lcc_supervised_code(**call), "lambda_c": lambda_c})


def sensors(rng, n):
    """Four readings that follow one season, standardised and above a row of ones, and a smooth target."""
    season = np.sin(rng.uniform(0, 2 * np.pi, n)) + 0.4 * rng.standard_normal(n)
    X = np.array([season, np.tanh(2 * season), -season, -np.abs(season)])
    X += [[0], [0.3], [1.2], [0.5]] * rng.standard_normal((4, n))
    X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True) / 2
    y = -1.5 * X[0] - 0.5 * X[1] + 0.4 * np.sin(4 * X[2]) + 0.2 * rng.standard_normal(n)
    return np.vstack([X, np.ones(n)]).astype(np.float32), y[None]


def states():
    rng = np.random.default_rng(0)
    images, digits = load_digits()
    order = rng.permutation(5000)
    images, digits = images[order], digits[order]

    K = real.KERNELS["rbf"](images[:2000].T / 255)
    call = last_call("mrc_code", lambda steps: mrc.fit(K, digits[:2000], 100, 40, 15, 3, steps=steps))
    yield "latent", small(call | {"Z": call["Z"][:, :48], "labels": call["labels"][:48]})

    kept = np.flatnonzero(rng.random(5000) < 1 / (1 + digits / 2))[:600]  # nine is a fifth as common as zero
    pixels = images[kept].reshape(-1, 14, 2, 14, 2).sum(axis=(2, 4)).reshape(-1, 196).T.astype(np.uint16)
    points, labels = pixels / 1024, digits[kept]
    yield "digits", {"points": pixels, "labels": labels}
    yield "digits_rbf", mrc_state(points, labels, "rbf", 40, 16, 8)
    yield "digits_linear", mrc_state(points, labels, "linear", 40, 16, 8)
    yield "digits_lcc", lcc_state(points, np.where(labels == np.arange(10)[:, None], 1.0, -1.0), 96, 0.02)

    points, y = sensors(rng, 2000)
    yield "sensors", {"points": points}
    yield "sensors_lcc", lcc_state(points.astype(float), y, 200, 0.1)
    labels = np.digitize(y[0, :400], np.quantile(y, [0.5, 0.85]))
    yield "sensors_rbf", mrc_state(points[:, :400].astype(float), labels, "rbf", 24, 12, 4)


if __name__ == "__main__":
    made = {f"{state}.{name}": value for state, values in states() for name, value in values.items()}
    np.savez_compressed(real.STATES, **made | (real.stored() if real.STATES.exists() else {}))
