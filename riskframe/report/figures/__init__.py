"""The charts. Each is a function of the Datasets that riskframe's own functions return."""
