"""Judges for answers that come with retrieved passages."""
