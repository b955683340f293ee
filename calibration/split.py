"""Which labelled items a repair may learn from. The split is for good, so this hash must never change."""

import hashlib

TRAIN_SHARE = 0.6


def is_held_out(external_id: str) -> bool:
    digest = hashlib.sha256(f"split:{external_id}".encode()).digest()
    return int.from_bytes(digest[:8]) / 2**64 >= TRAIN_SHARE
