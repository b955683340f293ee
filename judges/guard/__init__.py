"""The live guard: judge an answer before its user sees it."""
