"""One thin Kubeflow component per stage."""
