"""Confidence bounds for rates and means, with weights, strata and clusters."""
