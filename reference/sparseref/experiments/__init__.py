"""The papers' experiments. reproduce.py runs one by name, and notebooks/results/README.md has the figures.

`compare` runs the protocol of Table 2 on any features or kernel matrix.

    Data
    digits.py, variations.py, shrec.py    the bundled digits, the MNIST variations, and SHREC'11
    files.py, readers.py, descriptors.py  finding files in archives, their formats, and features of images and shapes

    Runs
    table1_printed.py    Table 1's MRC as the paper ran it        table1_pixels.py   its baselines, likewise
    table1.py            Table 1 on equal terms, and Figure 3     table1_protocol.py what these three share
    caltech.py           Tables 2 and 3                           table4.py          Table 4
    ablations.py         one change to MRC at a time, α too       departures.py      ours from Figure 1, at full size
    lcc.py               supervised LCC beside its baselines      lcc_bounds.py      its certificates and losses
    speed.py             the benchmark                            demo.py            `sparseref demo`
    own_data.py          `compare`, on your own features          differences.py     its table and its plot

    Protocol
    comparison.py        the methods of Tables 1 to 4 and of `compare`, and how their settings are chosen
    shots.py, ladders.py for Tables 2 and 3 and `compare`: how the samples are split, and which settings are tried

    Display
    record.py, display.py                 the record of a run, and its table
    plots.py, harmonics.py, source.py     pictures, a measure for Figure 3, and live source, for the notebooks
"""

from sparseref.experiments.differences import Comparison
from sparseref.experiments.own_data import compare

__all__ = ["Comparison", "compare"]
