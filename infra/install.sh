# Installs the project in this folder, with the drivers for PostgreSQL and S3. The Dockerfile runs it on a copy.
set -eu

set -- ".[airflow]" "psycopg[binary]" s3fs
if [ -f requirements.lock ]; then
  set -- "$@" --constraint requirements.lock
fi
# An image cannot reach the folder or file that Headwater was installed from, so a wheel takes its place.
if grep --quiet 'headwater\[.*\] @ file:' pyproject.toml; then
  if ! wheel=$(ls wheels/headwater-*.whl 2>/dev/null); then
    origin=$(grep --only-matching 'file:[^"]*' pyproject.toml | head -n 1)
    echo "First run this in the project: pip wheel --no-deps --wheel-dir wheels $origin" >&2
    exit 1
  fi
  sed --in-place "s|\(headwater\[[^]]*\] @ \)file:[^\"]*|\1file://$PWD/$wheel|" pyproject.toml
fi
python -m pip install "$@"
