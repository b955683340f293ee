"""Tier 2: what people say about the same answers, and the loop that repairs the judge."""
