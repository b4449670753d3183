"""Operators wired into regions that fire at set rates. A graph becomes one plain kernel."""
