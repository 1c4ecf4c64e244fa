"""Terminal, JSON and HTML views of a result, and control-flow pictures."""
