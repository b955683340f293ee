"""One small backup from each release, with what it exported then. Every later release must open them all."""
