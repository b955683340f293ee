from dataclasses import dataclass, fields
from typing import Self

import httpx2


@dataclass(frozen=True)
class Guarded:
    id: str
    """Of the answer that was kept. Send the user's feedback with it."""
    answer: str
    """What to show: the kept answer, with its disclaimer if it needs one."""
    checked: bool = False
    groundedness: float | None = None
    quality: float | None = None
    disclaimer: str | None = None
    regenerate: bool = False
    accepted: bool | None = None
    """Whether a second attempt replaced the first. None where there was none."""
    reason: str | None = None
    """Why the answer is unchecked."""

    @classmethod
    def from_response(cls, response: httpx2.Response) -> Self:
        if not response.is_success:
            raise ValueError(f"EvalHub answered {response.status_code}: {response.text[:300]}")
        body = response.json()
        return cls(**{field.name: body[field.name] for field in fields(cls)})
