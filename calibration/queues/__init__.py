"""The weekly queue: a stratified random sample of scored items, for people to label."""
