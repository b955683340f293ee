"""Tier 1: rubrics, the LLM judges that apply them, and what is measured from their scores."""
