"""The suites of run.py. Each module that it lists has a main function."""
