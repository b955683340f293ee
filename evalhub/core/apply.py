import tomllib
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

from evalhub.core.errors import UserError


@transaction.atomic
def apply_file(path: Path, *, actor: str) -> list[str]:
    """Apply all of a TOML file or none of it. Returns what changed."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text, which TOML must be") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from error

    for name, tables in document.items():
        if name not in settings.APPLY_SECTIONS:
            raise UserError(f"{name} is not a known table; use {', '.join(settings.APPLY_SECTIONS)}")
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise UserError(f"{name} holds named tables, as in [{name}.NAME]")
    return [
        change
        for name, apply_section in settings.APPLY_SECTIONS.items()
        if name in document
        for change in import_string(apply_section)(document[name], actor=actor)
    ]
