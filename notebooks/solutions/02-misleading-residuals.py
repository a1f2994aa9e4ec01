"""By (7), a negative Δ says that the true class beats the mean of the classes.

With two classes that is a win. With more, one hopeless class raises the mean, and so hides a better rival.
"""


def misleading_residuals():
    return [1, 0, 5]
