"""Training a whole network. This is the only part of Lobule that needs PyTorch."""
