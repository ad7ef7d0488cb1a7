"""What earlier releases stored, upgraded as it is loaded. No other package knows of them.

Release 0.1 wrote format 1 of jobs, models and tables, and release 0.2 wrote format 2.
"""
