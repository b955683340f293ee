#!/usr/bin/env python
"""The same commands as `evalhub`, for a checkout."""

from evalhub.cli import main

if __name__ == "__main__":
    main()
