"""The TF Object Detection API as a second training back end, and its exported models."""
