"""The makers of cases: a module or a folder for each stored pack. families.py finds them."""
