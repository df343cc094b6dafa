"""Frozen TensorFlow graphs: what training makes, and conversion and evaluation read."""
