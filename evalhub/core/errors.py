from pydantic import ValidationError


class UserError(Exception):
    """Something the user can mend. The message is one plain line, shown as it is."""


def explain(error: ValidationError, where: str = "") -> str:
    """Pydantic's findings on one line, each with the name of its field."""
    findings = []
    for finding in error.errors():
        field = ".".join(str(part) for part in (where, *finding["loc"]) if part != "")
        message = "is not a known setting" if finding["type"] == "extra_forbidden" else finding["msg"]
        findings.append(f"{field}: {message.removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(findings)
