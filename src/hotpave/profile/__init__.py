"""Probes in, profile out."""
