#!/bin/sh
# Packs a binary that runs on this machine into OUT/scopedrift-VERSION-OS-ARCH.tar.gz, and writes its SHA-256 beside it.
set -eu

if [ $# -ne 2 ]; then
	echo "usage: sh packaging/dist.sh BINARY OUT" >&2
	exit 2
fi
binary=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
out=$2
root=$(cd "$(dirname "$0")/.." && pwd)

version=$("$binary" --version)
name=scopedrift-${version#scopedrift }-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')

umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
top=$stage/$name
mkdir -p "$top/completions" "$out"
install "$binary" "$top/scopedrift"
"$binary" completion bash >"$top/completions/scopedrift.bash"
"$binary" completion zsh >"$top/completions/_scopedrift"
"$binary" completion fish >"$top/completions/scopedrift.fish"
for item in LICENSE NOTICE README.md CHANGELOG.md docs schemas packaging/systemd packaging/kubernetes; do
	if [ -e "$root/$item" ]; then
		cp -R "$root/$item" "$top/"
	fi
done

# Unpacked by root, the files would otherwise belong to whoever has the builder's user id.
tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$stage/$name.tar.gz" "$name"
mv "$stage/$name.tar.gz" "$out/"
cd "$out"
if command -v sha256sum >/dev/null; then
	sha256sum "$name.tar.gz"
else
	shasum -a 256 "$name.tar.gz"
fi >"$name.tar.gz.sha256"
echo "$out/$name.tar.gz"
