"""Region offloading: a device sends only the parts of a frame that matter, each at a scale that the link allows."""
