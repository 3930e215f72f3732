"""Results by content, shared between builds, build folders and checkouts."""
