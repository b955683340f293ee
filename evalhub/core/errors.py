from pydantic import ValidationError
from pydantic_core import ErrorDetails


class UserError(Exception):
    """Something the user can mend. The message is one plain line, shown as it is."""


def explain(error: ValidationError, where: str = "") -> str:
    """Pydantic's findings on one line, each with the name of its field."""
    findings = []
    for finding in error.errors():
        field = ".".join(str(part) for part in (where, *finding["loc"]) if part != "")
        findings.append(f"{field}: {message_of(finding)}".removeprefix(": "))
    return "; ".join(findings)


def message_of(finding: ErrorDetails) -> str:
    if finding["type"] == "extra_forbidden":
        return "is not a known setting"
    return finding["msg"].removeprefix("Value error, ")
