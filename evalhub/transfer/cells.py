"""Single values, as programs, spreadsheets and people write them."""

import json
import math
import re
import unicodedata
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

MAX_ID_LENGTH = 200
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class CellError(ValueError):
    """A value that can't be read, or could be read in two ways."""


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def shown(value: Any) -> str:
    """A value, short enough to quote in a message."""
    written = repr(value)
    return written if len(written) <= 60 else written[:57] + "..."


def text(value: Any) -> str:
    """Text as written. PostgreSQL can store neither NUL nor half a surrogate pair, so they become U+FFFD."""
    if value is None:
        return ""
    if not isinstance(value, str):
        value = _spell(value)
    if value.isascii():
        return value.replace("\x00", "\ufffd")
    return _UNSTORABLE.sub("\ufffd", value)


def _spell(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # A spreadsheet holds 42 as 42.0.
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.isoformat() if isinstance(value, date) else str(value)


def identifier(value: Any) -> str:
    if isinstance(value, list | dict):
        raise CellError(f"{shown(value)} is not text or a number")
    written = text(value).strip()
    if len(written) > MAX_ID_LENGTH:
        raise CellError(f"{len(written)} characters is over the limit of {MAX_ID_LENGTH}")
    return written


def number(value: Any) -> float | None:
    """A finite number, written with a decimal point or a decimal comma."""
    if is_blank(value):
        return None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal | str):
        raise CellError(f"{shown(value)} is not a number")
    try:
        parsed = float(_with_decimal_point(value) if isinstance(value, str) else value)
    except CellError:
        raise
    except (ValueError, OverflowError):
        raise CellError(f"{shown(value)} is not a number") from None
    if not math.isfinite(parsed):
        raise CellError(f"{shown(value)} is not a number")
    return parsed


class AmbiguousNumberError(CellError):
    """Like 1,234, which is either a thousand or one."""


def _with_decimal_point(written: str) -> str:
    plain = unicodedata.normalize("NFKC", written).strip().replace("−", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", plain):
        raise AmbiguousNumberError(
            f"{written!r} could be {plain.replace(',', '')} or {plain.replace(',', '.')}: write one of those"
        )
    if grouped := re.fullmatch(r"[+-]?[1-9]\d{0,2}([ ,.'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", plain):
        plain = plain if re.fullmatch(r"[+-]?\d+\.\d+", plain) else plain.replace(grouped[1], "")
    return plain.replace(",", ".")


def number_or_word(value: Any) -> float | str | None:
    try:
        return number(value)
    except AmbiguousNumberError:
        raise
    except CellError:
        return text(value).strip()


def moment(value: Any) -> datetime | None:
    """An instant. One written without a zone is in UTC."""
    if is_blank(value):
        return None
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime.combine(value, time())
    if not isinstance(value, datetime):
        try:
            value = datetime.fromisoformat(str(value).strip())
        except ValueError:
            raise CellError(f"{shown(value)} is not a date and time") from None
    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
