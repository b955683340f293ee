from django.dispatch import Signal

verdicts_changed = Signal()
"""Verdicts were decided, or their weights changed. Sent in their transaction, with `version` and `item_ids`."""

version_activated = Signal()
"""A rubric has a new active version. Sent in that transaction, with `activation`."""
