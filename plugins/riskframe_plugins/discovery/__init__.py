"""The built-in factor discoveries."""

import riskframe as rf
from riskframe_plugins.discovery.pca import PCA, OneStepSVD


@rf.hookimpl
def riskframe_discoveries() -> list[type]:
    return [PCA, OneStepSVD]
