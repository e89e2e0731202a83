"""The front ends: the command line, the dashboard and their figures."""
