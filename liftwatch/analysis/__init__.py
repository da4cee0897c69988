"""What the figures mean for an experiment: comparisons, checks, the verdict and the action."""
