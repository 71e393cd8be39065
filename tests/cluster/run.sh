#!/usr/bin/env bash
# run.sh PYTHON [pytest arguments]   install the servers, then run the cluster tests
# run.sh PYTHON --install-only       only install them
#
# Spark needs java and mvn, Prism go, and the S3 server micromamba. Without them, tests skip.
set -euo pipefail

python=$1
shift
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=$root/.cache/cluster
mkdir -p "$cache"
cd "$root"

has() { command -v "$1" >/dev/null; }
uv() { "$python" -m uv pip install --quiet --python "$python" "$@"; }

install_spark() {
    has java && has mvn || return 0
    SPARK_CLUSTER_DIR=$cache/spark PYTHON=$python deploy/spark-cluster.sh install
}

install_s3_server() {
    [[ ! -x $cache/seaweedfs/bin/weed ]] && has micromamba || return 0
    micromamba create --quiet --yes --prefix "$cache/seaweedfs" --channel conda-forge seaweedfs=4.18
}

install_prism() {
    [[ ! -x $cache/prism/prism ]] && has go || return 0
    GOBIN=$cache/prism go install github.com/apache/beam/sdks/v2/go/cmd/prism@v2.78.0
}

install_python_packages() {
    [[ -d $cache/gcs/gcp_storage_emulator ]] ||
        uv --no-deps --target "$cache/gcs" gcp-storage-emulator==2026.7.19
    # The Dataflow test installs the staged wheel with no network, so uv's cache must hold these.
    "$python" -c 'from beam_prep._runners import wheel; print(*wheel.requirements(), sep="\n")' \
        >"$cache/worker.txt"
    rm -rf "$cache/worker"
    uv --offline --target "$cache/worker" -r "$cache/worker.txt" 2>/dev/null ||
        uv --target "$cache/worker" -r "$cache/worker.txt"
    rm -rf "$cache/worker"
}

(
    flock 9 # Another call may be installing in the background.
    jobs=()
    for step in install_spark install_prism install_s3_server install_python_packages; do
        "$step" >&2 &
        jobs+=($!)
    done
    status=0
    for job in "${jobs[@]}"; do wait "$job" || status=$?; done
    exit "$status"
) 9>"$cache/lock"
[[ ${1:-} == --install-only ]] && exit

# uv leaves the libraries uncompiled, and the tests import them many times.
unset PYTHONDONTWRITEBYTECODE
exec scripts/offline.sh "$python" -m pytest -o testpaths=tests/cluster -n 2 --dist loadfile "$@"
