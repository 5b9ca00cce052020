"""Recurrent layers: one scan over time, and the cells that give its steps."""
