"""Judge calls, sent onward as the table `evaluation_results`."""
