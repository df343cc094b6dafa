"""What a device runs: framing, one adapter per inference runtime, decoding."""
