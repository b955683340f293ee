"""Running an installation: processes, upgrades, backups and health."""
