"""Releases as OCI image layouts, and pushing them."""
