from importlib.resources import files

import numpy as np

from sparseref.experiments import demo
from sparseref.experiments.digits import load_digits


def test_the_bundle_holds_500_distinct_images_of_each_digit_in_under_1_5_MB():
    images, labels = load_digits()
    assert len(np.unique(images, axis=0)) == 5000
    assert np.bincount(labels).tolist() == 10 * [500]
    assert len(files("sparseref.experiments").joinpath("digits.npz").read_bytes()) < 1.5e6


def test_the_demo_prints_each_method_s_accuracy_on_digits_that_it_did_not_train_on(capsys, monkeypatch):
    """Each class lights one pixel, so every method is right, except on the 5 of 40 test digits with a wrong label."""
    rng = np.random.default_rng(1)
    labels = np.arange(240) % 2
    images = 200 * np.eye(128)[labels] + rng.uniform(0, 5, (240, 128))
    labels[np.random.default_rng(0).permutation(240)[200:205]] ^= 1
    monkeypatch.setattr(demo, "load_digits", lambda: (images, labels))
    accuracy = demo.run(n_train=200, n_test=40)
    printed = capsys.readouterr().out
    assert list(accuracy.values()) == 5 * [35 / 40]
    assert all(any(line.startswith(name) and "87.5%" in line for line in printed.splitlines()) for name in accuracy)
