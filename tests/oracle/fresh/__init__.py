"""Harmful and right ports of the thirteen steps. The set is model-written, without sight of the oracle.

`HARMFUL` and `RIGHT` map a port's name to a `Port`. A witness takes a step function and returns the harm that it
does: rounding for a right step, and infinity for a numerical crash or a result that is not finite.
"""

from . import harmful_coding, harmful_fitting, harmful_local, harmful_spectral
from .port import Port
from .right import RIGHT

__all__ = ["HARMFUL", "RIGHT", "Port"]

HARMFUL = {**harmful_coding.PORTS, **harmful_spectral.PORTS, **harmful_local.PORTS, **harmful_fitting.PORTS}
