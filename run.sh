#!/usr/bin/env bash
# Sets up its own environment, then:
#   ./run.sh                   checks, packs, shards and loads a small generated dataset
#   ./run.sh test              runs the tests; further arguments go to pytest
#   ./run.sh test slow         runs the tests that start or kill jobs, install, or follow the manual
#   ./run.sh test frameworks   runs the tests against the trainers and the formats' own readers
#   ./run.sh test cluster      runs the tests against Prism, Spark, S3, GCS and a Dataflow dry run
#   ./run.sh test lowest       runs jobs on the oldest libraries that pyproject.toml allows
#   ./run.sh lint              runs ruff, mypy and import-linter
#   ./run.sh docs              builds the manual as a site, in out/site
#   ./run.sh benchmark ...     runs the benchmarks
#   ./run.sh ...               passes anything else to beam-prep
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/environment.sh
source "$root/scripts/environment.sh"

# Each of these starts many processes. Apart, they keep the main suite under five minutes.
slow=(
    tests/faults tests/editing/test_versions.py tests/library/test_examples.py
    tests/pipeline/test_{command,local_runner}.py tests/product/test_{cpu_features,installed,manual}.py
)

case "${1:-demo} ${2:-}" in
"test frameworks")
    environment frameworks
    download_models
    export HF_HUB_OFFLINE=1
    unset PYTHONDONTWRITEBYTECODE # uv leaves the libraries uncompiled.
    cd "$root" && exec scripts/offline.sh "$python" -m pytest -n 2 tests/frameworks "${@:3}"
    ;;
"test cluster")
    environment cluster
    cd "$root" && exec tests/cluster/run.sh "$python" "${@:3}"
    ;;
"test lowest")
    environment lowest
    cd "$root" && exec "$python" -m pytest -n auto tests/library/test_rows.py \
        tests/formats/test_packs.py tests/pipeline/test_graph.py tests/product/test_version_?.py "${@:3}"
    ;;
"test slow")
    environment dev
    cd "$root" && exec "$python" -m pytest -n auto "${slow[@]}" "${@:3}"
    ;;
"test "*)
    environment dev
    cd "$root" && exec "$python" -m pytest -n auto \
        --ignore=tests/{frameworks,cluster} "${slow[@]/#/--ignore=}" "${@:2}"
    ;;
"lint "*)
    environment dev
    cd "$root"
    "$python" -m ruff check .
    "$python" -m ruff format --check .
    "$python" -m mypy
    "${python%/*}/lint-imports" --no-logo
    ;;
"docs "*)
    environment dev
    cd "$root" && exec "$python" -m mkdocs build --strict "${@:2}"
    ;;
"benchmark "*)
    environment dev
    PYTHONPATH=$root exec "$python" -m benchmarks "${@:2}"
    ;;
*)
    environment base
    exec "$python" -P -m beam_prep "${@:-demo}"
    ;;
esac
