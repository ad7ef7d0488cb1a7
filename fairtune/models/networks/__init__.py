"""Torch networks: the MLP, the ResNet, and the training loop that plug-ins share."""
