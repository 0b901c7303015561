"""Delivered files to typed rows."""
