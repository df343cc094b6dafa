"""Video on the device: tracking, camera motion, live sources, and what shows the results."""
