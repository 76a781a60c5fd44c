"""Builds what users install: archives, wheels and the image."""
