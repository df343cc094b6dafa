"""The order of the stages, and the three doors onto it: local, DVC and Kubeflow."""
