"""The site and Tier 0: accounts, traffic, free metrics, alerts and the statistics."""
