"""Upgrades of what older releases stored, applied to plain data as it is loaded.

A module for each kind of stored thing takes JSON values and arrays in any released format, and
returns them in the current one. The code that reads them therefore knows one format only.
"""
