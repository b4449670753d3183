#!/bin/sh
{setup}
export SURELOOP_CACHE="$TEST_TMPDIR/sureloop-cache" PYTHONHASHSEED=0 PYTHONUTF8=1
# `bazel run` sets it, and the files are named from here.
unset BUILD_WORKING_DIRECTORY
exec "./{compiler}" {arguments} "$@"
