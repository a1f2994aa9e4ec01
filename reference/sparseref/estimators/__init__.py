"""The estimators: `mrc.fit` and `lcc.fit` for rows of everyday data. Import them from `sparseref`.

    mrc.py, lcc.py       the three estimators
    mrc_sizes.py         MRC's defaults            lcc_start.py         LCC's units
    mrc_kernel.py        its kernel matrix         lcc_certificate.py   its certificates
    mrc_steps.py         its variants
    base.py              fit, predict and transform, for all of them
    conventions.py       what scikit-learn asks for
    backends.py, progress.py, storage.py           the steps, the history, and saved models
    validation.py, arguments.py, gram.py           errors: on data, on arguments, and on a kernel of the user's
    doubts.py            warnings
"""

__all__: list[str] = []
