"""`sparseref demo`: both methods beside their unsupervised forms, on the bundled digits."""

import time
from typing import Any

import numpy as np

from sparseref.baselines.residual import ResidualClassifier
from sparseref.estimators.lcc import SupervisedLCCClassifier
from sparseref.estimators.mrc import MaxResidualClassifier
from sparseref.experiments.digits import load_digits


def run(n_train: int = 4000, n_test: int = 1000) -> dict[str, float]:
    """Train on one random part of the digits, and print and return each method's accuracy on another."""
    images, labels = load_digits()
    X = images / 255
    order = np.random.default_rng(0).permutation(len(X))
    train = order[:n_train]
    test = order[n_train : n_train + n_test]
    sizes: dict[str, Any] = {"n_atoms": 40, "n_nonzero": 15, "max_iter": 5}
    models = {
        "Residual classifier (Section 2)": ResidualClassifier(**sizes),
        "Max Residual Classifier, linear": MaxResidualClassifier(100, kernel="linear", **sizes, verbose=False),
        "Max Residual Classifier, RBF": MaxResidualClassifier(100, kernel="rbf", **sizes, verbose=False),
        "Plain LCC": SupervisedLCCClassifier(n_atoms=32, lambda_w=0, max_iter=10, verbose=False),
        "Supervised LCC": SupervisedLCCClassifier(n_atoms=32, lambda_w=1, max_iter=10, verbose=False),
    }
    print(f"MNIST digits (LeCun, Cortes and Burges): {len(train):,} to train, {len(test):,} held out.")
    print("The residual classifiers have 40 atoms a class and T0 = 15; LCC has 32 atoms in all.\n")
    print(f"{'method':<34}{'accuracy':>9}{'seconds':>9}")
    accuracy = {}
    for name, model in models.items():
        start = time.perf_counter()
        accuracy[name] = model.fit(X[train], labels[train]).score(X[test], labels[test])
        print(f"{name:<34}{accuracy[name]:>9.1%}{time.perf_counter() - start:>9.1f}", flush=True)
    return accuracy
