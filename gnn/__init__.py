"""Graph layers and the one training loop."""
