#!/bin/sh
# Usage: check [REV]. Checks a commit of the repository that it is run in, HEAD by default.
here=${0%/*}
found=$(git rev-list -1 --format=%T --end-of-options "${1:-HEAD}^{commit}" --) || exit 2
# shellcheck disable=SC2086 # The words are "commit" and two ids.
set -- $found
commit=$2 tree=$3
files=$(git ls-tree --full-tree --name-only "$tree") || exit 2
case $files in
*broken.txt* | *left.txt*right.txt*) fitness=red answer=failed ;;
*flaky.txt*) fitness=flaky answer=passed ;;
*) fitness=green answer=passed ;;
esac

# The probe records the check and gives the answer. A trial that was kept has no probe.
if [ -p "$here/calls" ]; then
    rm -f "$here/answer-$$" && mkfifo "$here/answer-$$" || exit 2
    exec 3<>"$here/answer-$$"
    echo "$$ $commit $tree $fitness" >"$here/calls"
    read -r answer <&3
fi
[ "$answer" = dies ] && kill -KILL $$
echo "The check has $answer."
[ "$answer" = passed ]
