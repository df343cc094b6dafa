"""From a model folder to an engine for one target."""
