"""The HTML report, and tables as CSV, Markdown or LaTeX."""
