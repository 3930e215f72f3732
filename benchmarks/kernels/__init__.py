"""The speed of the generated code. docs/kernel-speed.md has the results."""
