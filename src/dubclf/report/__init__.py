"""Plots and the summary, from stored predictions alone."""
