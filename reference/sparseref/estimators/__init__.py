"""The two papers' loops for rows of everyday data, with defaults, a history and saving. Import from `sparseref`.

    mrc.py            MaxResidualClassifier       lcc.py               the two LCC estimators
    mrc_sizes.py      its defaults and limits     lcc_certificate.py   their certificates
    mrc_kernel.py     its kernel matrix
    base.py           fit, predict, score and transform, for all of them
    conventions.py    what scikit-learn asks for
    validation.py     checks on X and y
    rows.py           their units, outliers and repeats
    storage.py        saved models
"""

__all__: list[str] = []
