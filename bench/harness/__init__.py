"""The timing loop and the helpers that all Python suites share."""
