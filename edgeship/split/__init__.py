"""Split inference: an edge half, packets over a lossy link, and a cloud half."""
