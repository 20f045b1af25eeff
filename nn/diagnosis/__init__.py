"""Why a network does not learn: a table of checks over one set of measurements."""

from nn.diagnosis.diagnosing import diagnose
from nn.diagnosis.report import Diagnosis, Finding

__all__ = ["Diagnosis", "Finding", "diagnose"]
