"""The methods that the first paper compares with and builds on."""

from sparseref.baselines.fddl import FDDLClassifier
from sparseref.baselines.residual import ResidualClassifier
from sparseref.baselines.src import SRCClassifier

__all__ = ["FDDLClassifier", "ResidualClassifier", "SRCClassifier"]
