"""The `.halpkg` format: a reproducible zip of `manifest.json` and `binaries/`."""
