"""The `.halpkg` format: a reproducible zip of `manifest.json` and `binaries/`, or of
the `blocks` that hold them."""
