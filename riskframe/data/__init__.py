"""The returns panel: loading, listing states and data quality."""
