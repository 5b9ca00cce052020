"""The mathematics: each operation's forward and backward, on plain arrays.

In every derivation, `dx` is short for ∂L/∂x, the gradient of the final loss.
"""
