"""The frozen values that travel from a spec to a package. Nothing here does any work."""
