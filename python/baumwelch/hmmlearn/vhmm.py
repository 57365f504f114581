"""hmmlearn's variational estimators."""
