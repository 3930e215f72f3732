"""What calling a function costs the host, and what large constants cost in memory."""
