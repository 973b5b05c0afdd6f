"""The components that ship with riskframe. They use only its public names."""
