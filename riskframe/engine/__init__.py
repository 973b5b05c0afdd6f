"""The rolling engine: windows, the two-step weighting, the eigen solver and alignment."""
