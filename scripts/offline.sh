#!/usr/bin/env bash
# offline.sh COMMAND...   runs it with only loopback.
# Cloud clients, Ultralytics and `datasets` call outside hosts by default; here they reach nothing.
# With process ids of its own, no server outlives the command, however it ends.
set -euo pipefail

# Nor do the cloud clients look for a metadata server. Google's reads its switch on import.
export NO_GCE_CHECK=true AWS_EC2_METADATA_DISABLED=true
isolate=(unshare --net --pid --mount-proc --kill-child)
((EUID == 0)) || isolate+=(--map-root-user)
# shellcheck disable=SC2016
exec "${isolate[@]}" sh -c 'ip link set lo up && "$@"; exit $?' sh "$@"
