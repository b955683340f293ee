"""Where people label: serving items, the team, adjudication and gold checks."""
