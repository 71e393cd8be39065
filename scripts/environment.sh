# shellcheck shell=bash
# `environment NAME` installs what NAME needs, unless that is done, and sets $python.
# The heavy suites have environments of their own, because Beam imports every extra it finds.

environment() {
    local folder=$root/.venv extras='' heavy=() resolution=highest
    case $1 in
    dev) extras='[dev]' ;;
    frameworks)
        extras='[dev]'
        heavy=(albumentations datasets "$(tensorflow_package)" timm torch torchvision transformers)
        heavy+=(accelerate lightning torchdata ultralytics webdataset wids)
        ;;
    aws) extras='[dev,aws]' heavy=('botocore[crt]') ;; # For the bucket benchmarks.
    cluster) extras='[dev,aws,gcp]' heavy=(pyspark) ;;
    lowest) extras='' heavy=(hypothesis pytest pytest-xdist) resolution=lowest-direct ;;
    peers)
        heavy=(cleanvision litdata nvidia-dali-cuda120 'ray[data]' sahi supervision)
        heavy+=("$(tensorflow_package)" timm torchvision turboloader ultralytics)
        ;;
    esac
    if ((${#heavy[@]})); then folder=$root/.venv-$1; fi
    python=$folder/bin/python

    local stamp=$folder/installed-$1 pins wanted
    pins=$(pins_of "$1")
    wanted="$root $(cat "$root/pyproject.toml" - <<<"$pins" | cksum)"
    [[ -x $python && $(cat "$stamp" 2>/dev/null) == "$wanted" ]] && return

    echo "Setting up $folder (once)" >&2
    # uv installs several times faster than pip. It is itself installed by pip, and kept.
    [[ -x $python ]] || "$(newer_python)" -m venv "$folder"
    "$python" -m pip install --quiet --disable-pip-version-check uv >&2
    local install=("$python" -m uv pip install --quiet --python "$python")
    install+=(--resolution "$resolution" -c - --overrides scripts/overrides.txt)
    (cd "$root" && "${install[@]}" -e ".$extras" ${heavy[@]+"${heavy[@]}"} <<<"$pins") >&2
    compile_what_a_job_imports
    echo "$wanted" | tee "$folder/installed-base" >"$stamp" # Each one includes the base.
}

# A suite's own constraints.txt comes first, and the first line for a package wins.
pins_of() {
    local files=("$root/constraints.txt")
    if [[ -f $root/tests/$1/constraints.txt ]]; then
        files=("$root/tests/$1/constraints.txt" "${files[@]}")
    fi
    if [[ $1 == lowest ]]; then
        grep -E '^(hypothesis|pytest)' "$root/constraints.txt"
        return
    fi
    awk -F == '!seen[$1]++' "${files[@]}"
}

# Compiling every library would take longer than installing them.
compile_what_a_job_imports() {
    "$python" -m compileall -q "$root/beam_prep" "$root/transforms"
    env -u PYTHONDONTWRITEBYTECODE "$python" -P -c '
from beam_prep._runners.options import import_beam
import_beam()
import beam_prep._beam.graphs, beam_prep._runners.local.fn_api, beam_prep._reports.report'
}

# Beforehand, because the tests themselves have no network.
download_models() {
    HF_HUB_DISABLE_PROGRESS_BARS=1 "$python" -c '
from huggingface_hub import snapshot_download
for model in ("facebook/detr-resnet-50", "timm/resnet18.a1_in1k"):
    snapshot_download(model, allow_patterns=["*.json", "*.safetensors"])'
}

newer_python() {
    local candidate
    for candidate in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "beam_prep needs Python 3.11 or later; install one, or name it in \$PYTHON" >&2
    return 1
}

tensorflow_package() {
    if [[ $(uname -sm) == "Linux x86_64" ]]; then echo tensorflow-cpu; else echo tensorflow; fi
}
