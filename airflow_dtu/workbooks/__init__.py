"""Reads the cells of workbooks in all their forms. Light to import: no Arrow."""
