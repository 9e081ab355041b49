#!/bin/sh
# Usage: learns.sh MAKE_DATASET SAMPLE
# The sample learns an easy data set, and says what is wrong with a damaged one.
set -eux
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
"$1" "$folder"

"$2" "$folder" 6 >"$folder/log"
cat "$folder/log"
grep -E '^epoch 6/6 .* loss .* images/s .* left$' "$folder/log"
tail -n 1 "$folder/log" | grep -Ex 'test accuracy: (0\.9[0-9]{3}|1\.0000)'

truncate -s 1000 "$folder/train-images-idx3-ubyte.gz"
"$2" "$folder" 2>"$folder/log" && exit 1
grep 'train-images.*cut short' "$folder/log"
