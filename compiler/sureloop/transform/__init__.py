"""Trusted loop transformations, and the driver that has each schedule validated."""
