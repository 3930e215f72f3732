"""The native compilers and linkers: which versions, where they are, and how to call them."""
