"""The same models, written by hand for other tools."""
