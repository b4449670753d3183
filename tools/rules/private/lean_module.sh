#!/bin/sh
# Compiles and audits one module. MODULE is a path such as A/B, and the pairs are what it may import.
# Usage: lean_module.sh LEAN AUDIT SOURCE MODULE OLEAN [MODULE OLEAN]...
set -eu
top=$PWD lean=$1 audit=$2 source=$3 module=$4 olean=$5
shift 5

# Lean wants all of a library in one folder, and names a module by the real path of its source.
# Such a folder also hides undeclared modules where there is no sandbox.
tree=$top/$olean.tree
rm -rf "$tree"
trap 'rm -rf "$tree"' EXIT
mkdir -p "$(dirname "$tree/$module")"
cp "$source" "$tree/$module.lean"
while [ $# -gt 0 ]; do
  mkdir -p "$(dirname "$tree/$1")"
  ln -s "$top/$2" "$tree/$1.olean"
  shift 2
done
cd "$tree"
export LEAN_PATH=.

# Warnings stay warnings, so that the audit still runs and names what depends on a `sorry`.
status=0
"$top/$lean" -DautoImplicit=false -o "$module.olean" "./$module.lean" >log 2>&1 || status=$?
cat log >&2
if grep -Eq "error: (unknown module prefix|object file .* does not exist)" log; then
  echo "$source imports a module that is neither in its target's deps nor before it in srcs" >&2
fi
[ "$status" = 0 ] || exit "$status"
if ! "$top/$lean" --run "$top/$audit" "$module.olean" --replay >&2; then
  echo "$source fails the audit" >&2
  exit 1
fi
if grep -Eq '^.*\.lean:[0-9]+:[0-9]+: warning' log; then
  echo "$source has a warning, which fails its build" >&2
  exit 1
fi
mv "$module.olean" "$top/$olean"
