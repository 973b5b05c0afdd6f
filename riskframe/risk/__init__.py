"""The covariance forecast, and the risk of portfolios under it."""
