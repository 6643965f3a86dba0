"""`audit.json`: how the last audit read the table, so that the viewer reads it alike."""

from pathlib import Path

from lobule.store.formats import Format, Record

SETTINGS = "audit.json"


class AuditSettings(Record):
    format_version: int = 1
    report_columns: tuple[str, ...] = ()


SETTINGS_FORMAT = Format(AuditSettings.model_validate, "Run `lobule audit` again.")


def read_settings(out: Path) -> AuditSettings:
    """The defaults if there has been no audit. Raises LobuleError if the file is damaged."""
    path = out / SETTINGS
    return SETTINGS_FORMAT.read(path) if path.exists() else AuditSettings()
