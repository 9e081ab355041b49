#!/bin/sh
# Usage: sample.sh MAKE_DATASET SAMPLE
# Two ranks learn an easy data set. A job that loses a rank ends, and a new one goes on from its
# checkpoint to the very same weights.
set -eux
launch=$(dirname "$0")/launch.sh
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
"$1" "$folder"

"$launch" 2 "$2" "$folder" 3 --checkpoint "$folder/whole" >"$folder/log"
cat "$folder/log"
test "$(wc -l <"$folder/log")" = 4
tail -n 1 "$folder/log" | grep -Ex 'test accuracy: (0\.9[0-9]{3}|1\.0000)'

# Rank 1 is told to stop after one epoch.
"$launch" 2 sh -c 'exec "$0" "$1" $((3 - 2 * OMPI_COMM_WORLD_RANK)) --checkpoint "$1/broken"' \
    "$2" "$folder" 2>"$folder/log" && exit 1
grep 'rank 1: it has left the job' "$folder/log"
"$launch" 2 "$2" "$folder" 3 --checkpoint "$folder/broken" >"$folder/log"
head -n 1 "$folder/log" | grep '^epoch 2/3'
cmp "$folder/whole" "$folder/broken"

# Rank 1 is killed in a long run, once there is a checkpoint.
"$launch" 2 sh -c '
    test "$OMPI_COMM_WORLD_RANK" = 0 || (
        until test -e "$1/killed" || ! kill -0 $$; do sleep 0.1; done
        kill -KILL $$
    ) &
    exec "$0" "$1" 10000 --checkpoint "$1/killed"' "$2" "$folder" 2>"$folder/log" && exit 1
"$launch" 1 "$2" "$folder" 1 --checkpoint "$folder/killed" >"$folder/log"
head -n 1 "$folder/log" | grep '^test accuracy'
