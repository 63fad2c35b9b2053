#!/usr/bin/env bash
# usage: scripts/check_skips.sh BUILD
#
# Fails if the last run of CTest in BUILD skipped a test that set-up should have enabled. Two lists
# of patterns excuse a test: the build's, and that of what set-up could not install.
set -euo pipefail
skipped=${1:?usage: scripts/check_skips.sh BUILD}/Testing/Temporary/LastTestsDisabled.log
[[ -f $skipped ]] || exit 0
unexpected=$(cut -d: -f2- "$skipped" |
    grep -vE -f "$1/may_skip.txt" -f "$(dirname "$0")/../.deps/may_skip.txt") || (($? == 1))
if [[ $unexpected ]]; then
    printf 'Failed, because set-up should have enabled these skipped tests:\n%s\n' "$unexpected" >&2
    exit 1
fi
