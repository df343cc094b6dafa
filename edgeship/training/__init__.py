"""From a dataset folder to a model folder, and from a model to its two halves."""
