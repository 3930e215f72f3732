#!/bin/sh
# Runs doit with this checkout's dodo.py, in a virtual environment that it sets up on first use.
set -eu
cd "$(dirname "$0")"
unset PYTHONDONTWRITEBYTECODE # or each of the tests' thousand workers would compile halbuild anew
case " $* " in
  *" test "* | *" lint "* | *" bench"*) extra=dev ;;
  *) extra=demo ;;
esac
if ! cmp -s pyproject.toml .venv/dev.toml && ! cmp -s pyproject.toml ".venv/$extra.toml"; then
  echo "setting up .venv with the extra '$extra'" >&2
  "${PYTHON:-python3}" -m venv .venv
  .venv/bin/python -m pip install --quiet --no-compile --disable-pip-version-check --editable ".[$extra]"
  cp pyproject.toml ".venv/$extra.toml"
fi
PATH="$PWD/.venv/bin:$PATH" exec .venv/bin/python -m doit "$@"
