#!/bin/sh
# usage: demo.sh KASSAY
# Checks a right kernel and a subtly wrong one, and succeeds if each gets the verdict it deserves.
set -u
kassay=$1

expect() {
    status=$1
    printf "\n$ %s check examples/softmax/softmax.c --op softmax --call '%s'\n" "$kassay" "$2"
    "$kassay" check examples/softmax/softmax.c --op softmax --call "$2"
    [ $? = "$status" ] || { echo "demo: that should have ended with status $status" >&2; exit 1; }
}

expect 0 'softmax(x, out, M, N)'
expect 1 'softmax_blocked(x, out, M, N)'
