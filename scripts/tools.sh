#!/bin/sh
# Puts conda-forge's Jaeger, Compose and kubectl into .tools, for the tests of tracing and deployment.
set -eu
. "$(dirname "$0")/packages.sh"

bin=.tools/bin
[ -x $bin/jaeger-all-in-one ] && [ -x $bin/docker-compose ] && [ -x $bin/kubectl ] && exit

for client in micromamba mamba conda; do
    has $client || continue
    echo "Installing Jaeger, Compose and kubectl into .tools with $client" >&2
    rm -rf .tools
    exec $client create --yes --quiet --prefix "$PWD/.tools" --override-channels \
        --channel conda-forge jaeger-all-in-one docker-compose kubernetes-client >&2
done
echo "Install micromamba for the tests that need Jaeger, Compose and kubectl." >&2
