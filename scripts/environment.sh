# shellcheck shell=bash
# `environment NAME` installs what NAME needs, unless that is done, and sets $python.
# The heavy suites have environments of their own, because Beam imports every extra it finds.

environment() {
    local folder=$root/.venv extras='' heavy=()
    case $1 in
    dev) extras='[dev]' ;;
    frameworks)
        extras='[dev]'
        heavy=(albumentations datasets "$(tensorflow_package)" timm torch torchvision transformers)
        heavy+=(ultralytics webdataset wids)
        ;;
    cluster) extras='[dev,aws,gcp]' heavy=(pyspark) ;;
    peers)
        heavy=(cleanvision litdata nvidia-dali-cuda120 'ray[data]' sahi supervision)
        heavy+=("$(tensorflow_package)" torchvision ultralytics)
        ;;
    esac
    if ((${#heavy[@]})); then folder=$root/.venv-$1; fi
    python=$folder/bin/python

    local stamp=$folder/installed-$1 wanted
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    [[ -x $python && $(cat "$stamp" 2>/dev/null) == "$wanted" ]] && return

    echo "Setting up $folder (once)" >&2
    [[ -x $python ]] || "$(newer_python)" -m venv "$folder"
    local install=("$python" -m pip install --quiet --disable-pip-version-check)
    if ((${#heavy[@]})); then
        # These are gigabytes, which uv installs several times faster.
        "${install[@]}" uv
        install=("$python" -m uv pip install --quiet --python "$python")
        install+=(--overrides "$root/scripts/overrides.txt")
    fi
    (cd "$root" && "${install[@]}" -c constraints.txt -e ".$extras" ${heavy[@]+"${heavy[@]}"}) >&2
    "$python" -m compileall -q "$root/beam_prep" "$root/transforms"
    echo "$wanted" | tee "$folder/installed-base" >"$stamp" # Each one includes the base.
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
