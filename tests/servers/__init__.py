"""Servers on loopback for tests. A folder's conftest.py imports the fixtures that it uses."""
