"""Formulas and encoding, inference, goodness of fit and term search."""
