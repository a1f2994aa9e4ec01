"""With no loss on the samples, the left side of Theorem 1 is kl(0 ‖ R) = −ln(1 − R).

For a risk of 5%, that makes about 14 samples for each bit.
"""

from math import ceil, log


def samples_needed(bits, risk, delta):
    return ceil((bits * log(2) + log(1 / delta)) / -log(1 - risk))
