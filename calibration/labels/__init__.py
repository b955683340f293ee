"""What people said of items: how a label is recorded, imported and exported."""
