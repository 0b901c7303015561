#!/bin/sh
# Brings .venv up to date with requirements.lock, on a Python that Headwater runs on. `make install` runs it.
# That Python is the one that PYTHON names, or else one on this machine, or else one that uv fetches.
set -eu

REQUIRES='>=3.11,<3.14' # as in pyproject.toml
IN_WORDS='Python 3.11, 3.12 or 3.13'

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# The locked libraries have wheels only for the usual build of CPython.
fits() {
  "$1" -I -c '
import sys
sys.exit(not ((3, 11) <= sys.version_info < (3, 14) and sys.implementation.name == "cpython" and "t" not in sys.abiflags))
' 2>/dev/null
}

# Debian and Ubuntu put ensurepip in a package of its own.
can_make_venv() {
  "$1" -I -c 'import ensurepip' 2>/dev/null
}

version_of() {
  "$1" -I -c 'import sys; print("Python %d.%d" % sys.version_info[:2])' 2>/dev/null
}

# Not if its Python is wrong or gone, if it was cut short before it had pip, or if its folder was moved or copied.
venv_is_usable() {
  fits .venv/bin/python || return 1
  [ -z "${PYTHON:-}" ] || [ "$(version_of "$PYTHON")" = "$(version_of .venv/bin/python)" ] || return 1
  .venv/bin/python -I -c '
import os, sys
from importlib.util import find_spec
ours = find_spec("headwater")
is_here = ours and os.path.samefile(ours.origin, "src/headwater/__init__.py")
sys.exit(not find_spec("pip") or os.path.exists(".venv/installed") and not is_here)
' 2>/dev/null
}

# Prints the first of the given Pythons that fits and can make an environment.
first_that_fits() {
  for candidate; do
    if fits "$candidate" && { [ -n "$uv" ] || can_make_venv "$candidate"; }; then
      # The candidate may be inside the .venv that is about to be removed.
      "$candidate" -I -c 'import sys; print(sys._base_executable)'
      return
    fi
  done
}

# Any Python 3 can install uv. It goes in a folder that is removed at the end.
borrow_uv() {
  borrowed=$(mktemp -d)
  trap 'rm -rf "$borrowed"' EXIT
  can_make_venv python3 && python3 -m venv "$borrowed" &&
    "$borrowed/bin/python" -m pip install --quiet --disable-pip-version-check --only-binary :all: uv &&
    uv=$borrowed/bin/uv
}

say_what_to_install() {
  fail "" "Headwater needs $IN_WORDS, with its venv module. $1" \
    "Install one of these, and run make again:" \
    "  macOS            brew install python@3.13" \
    "  Debian, Ubuntu   sudo apt install python3-venv    (if python3 is one of those versions)" \
    "  Fedora           sudo dnf install python3.13" \
    "  any system       uv, which fetches Python: https://docs.astral.sh/uv/getting-started/installation/" \
    "To use one that is not on the PATH: make PYTHON=/path/to/python3.13"
}

make_venv() {
  if [ -n "${PYTHON:-}" ]; then
    python=$(first_that_fits "$PYTHON")
    [ -n "$python" ] || say_what_to_install "PYTHON names $PYTHON, which is $(version_of "$PYTHON" || echo missing)."
  else
    python=$(first_that_fits python3 python3.13 python3.12 python3.11 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin/python3)
  fi
  if [ -z "$python" ]; then
    echo "Found no $IN_WORDS that can make a virtual environment. Fetching one with uv."
    { [ -n "$uv" ] || borrow_uv; } &&
      { "$uv" python find --system "cpython$REQUIRES" >/dev/null 2>&1 || "$uv" python install --no-bin "cpython$REQUIRES"; } &&
      python=$("$uv" python find --system "cpython$REQUIRES") ||
      say_what_to_install "python3 is $(version_of python3 || echo missing), and no other could be fetched."
  fi
  [ ! -e .venv ] || echo "Replacing .venv, which is unfinished, or was made for another Python or folder."
  rm -rf .venv
  if [ -n "$uv" ]; then "$uv" venv --quiet --seed --python "$python" .venv; else "$python" -m venv .venv; fi
}

install() {
  if [ -n "$uv" ]; then
    "$uv" pip install --python .venv/bin/python --quiet --no-deps "$@"
  else
    .venv/bin/python -m pip install --quiet --no-deps --no-compile "$@"
  fi
}

uv=$(command -v uv || true)
venv_is_usable || make_venv
if [ -f .venv/installed ] && [ -z "$(find requirements.lock pyproject.toml -newer .venv/installed)" ]; then
  exit
fi
echo "Installing Headwater's libraries in .venv, on $(version_of .venv/bin/python). This can take a few minutes."
install --requirement requirements.lock
install --no-build-isolation --editable .
# On all cores, unlike pip. Some packages hold files that are not meant to compile.
.venv/bin/python -m compileall -qq -j0 -x '/tests/' .venv/lib src 2>/dev/null || true
touch .venv/installed
