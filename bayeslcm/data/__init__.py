"""Reading and holding the results that users bring."""
