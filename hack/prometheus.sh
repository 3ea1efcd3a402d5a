#!/bin/sh
# Puts prometheus and promtool into .tools/prometheus/bin: those on PATH, or else Debian's or Ubuntu's.
# A package is unpacked and not installed, which would need root and start a server.
set -eu
cd "$(dirname "$0")/.."
bin=$PWD/.tools/prometheus/bin
[ -x "$bin/prometheus" ] && [ -x "$bin/promtool" ] && exit
mkdir -p "$bin"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Before Debian 13, the package prometheus holds both.
for program in prometheus promtool; do
	rm -f "$bin/$program"
	if path=$(command -v "$program"); then
		ln -s "$path" "$bin/$program"
		continue
	fi
	for package in "$program" prometheus; do
		[ -x "usr/bin/$program" ] && break
		if apt-get download -qq "$package" >>log 2>&1; then dpkg-deb --extract "$package"_*.deb .; fi
	done
	[ -x "usr/bin/$program" ] || {
		cat log >&2
		echo "$program is missing: put it on PATH, or on Debian or Ubuntu run apt-get update; then try again" >&2
		exit 1
	}
	mv "usr/bin/$program" "$bin/"
done
