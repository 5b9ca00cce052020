"""PyTorch's signatures. Each function checks its arguments, and calls its twin in `ops`."""
