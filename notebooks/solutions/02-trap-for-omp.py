"""Let the sample be the sum of two axes, and add a decoy that is close to it but sticks out of their plane.

OMP picks the decoy first, and no single further atom can cancel the part that sticks out.
"""


def trap_for_omp():
    D = [[1, 0, 1],
         [0, 1, 1],
         [0, 0, 0.5]]
    return D, [1, 1, 0]
