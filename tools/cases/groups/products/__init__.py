"""Convolutions and products of matrices."""

STORED = {"count": 260, "elements": 450}
