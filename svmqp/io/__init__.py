"""The files that users bring: tables, data sets and linear programs."""
