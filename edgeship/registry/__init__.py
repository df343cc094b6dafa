"""Releases as OCI artifacts: packing, signing, pushing, and pulling them onto a device."""
