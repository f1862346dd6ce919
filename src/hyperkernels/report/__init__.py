"""Plots of what a default estimator learned, and a page that holds them all (extra `plot`)."""

from hyperkernels.report.page import write_report
from hyperkernels.report.plots import (
    plot_calibration,
    plot_components,
    plot_gram,
    plot_profile,
    plot_relevance,
)
from hyperkernels.report.reason_plots import plot_effect, plot_reasons

__all__ = [
    "plot_calibration",
    "plot_components",
    "plot_effect",
    "plot_gram",
    "plot_profile",
    "plot_reasons",
    "plot_relevance",
    "write_report",
]
