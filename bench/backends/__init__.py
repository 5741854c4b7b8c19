"""The ways in which Python suites call Sennit and other libraries."""
