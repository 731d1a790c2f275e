#!/bin/sh
# Brings a checkout up to date: installs the locked packages if they changed, and builds if sources did.
set -e
cd "$(dirname "$0")/.."
if [ ! -f node_modules/.package-lock.json ] || [ package-lock.json -nt node_modules/.package-lock.json ]; then
  npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >&2
fi
exec node scripts/build.js --if-stale
