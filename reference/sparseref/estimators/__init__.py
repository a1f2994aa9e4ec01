"""The two papers' loops for rows of everyday data, with defaults, a history and saving. Import from `sparseref`.

    mrc.py            MaxResidualClassifier         lcc.py               the two LCC estimators
    mrc_sizes.py      its default sizes             lcc_certificate.py   their certificates
    mrc_kernel.py     its kernel matrix             lcc_samples.py       the losses that those bound
    mrc_warnings.py   its check of a finished fit   copies.py            which rows are not new to a model

    base.py           fit, predict, score and transform, for all of them
    ties.py           which class wins when several score alike
    progress.py       the history of a fit, when it stops, and its progress lines
    conventions.py    what scikit-learn asks for
    validation.py     checks on X and y
    rows.py           their units, outliers and repeats
    storage.py        saved models

reference/estimators.md is their manual.
"""

__all__: list[str] = []
