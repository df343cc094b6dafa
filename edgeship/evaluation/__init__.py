"""Scores, the packet-loss sweep, the gate and the report."""
