#!/bin/sh
# Renders a chart through keyturn into a directory for Flux, with every Secret
# encrypted. Needs helm, keyturn, kustomize, sops and a .sops.yaml.
#
#   render.sh OUT RELEASE NAMESPACE CHART [more arguments for helm template]
#
# OUT's YAML files are replaced only once every step has passed, and plain
# Secrets never leave a private temporary directory.
set -eu

fail() {
	echo "render.sh: $*" >&2
	exit 1
}

[ $# -ge 4 ] || fail "usage: render.sh OUT RELEASE NAMESPACE CHART [more arguments for helm template]"
out=$1 release=$2 namespace=$3
shift 3
[ -n "$out" ] || fail "OUT is empty"
[ -n "${KEYTURN_HASH_KEY:-}" ] ||
	fail "set KEYTURN_HASH_KEY: without it, anyone who reads the repository can test guesses against a copy's name"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# lookup finds nothing here, so a generated password would be new in every run.
for render in first second; do
	helm template "$release" --namespace "$namespace" --include-crds --skip-tests "$@" >"$work/$render.yaml"
done
keyturn diff --exit-code "$work/first.yaml" "$work/second.yaml" >"$work/rolls" || {
	[ $? -eq 3 ] || exit 1
	cat "$work/rolls" >&2
	fail "the chart makes random Secrets; give each of them a value"
}
cmp -s "$work/first.yaml" "$work/second.yaml" ||
	fail "two renders differ, perhaps in a Secret that no pod reads; give whatever is random a value"

keyturn --namespace "$namespace" --release "$release" --retain flux "$work/first.yaml" >"$work/filtered.yaml"

# One file for each object, in one style of YAML, so that grep and awk can be trusted below.
mkdir "$work/objects"
echo "resources: [filtered.yaml]" >"$work/kustomization.yaml"
kustomize build "$work" --output "$work/objects" 2>/dev/null ||
	fail "kustomize cannot read the render (its message could quote a Secret); look for two objects of one name"
[ -n "$(ls "$work/objects")" ] || fail "the chart renders nothing, and Flux would prune the whole release"
if grep -q '^    helm\.sh/hook:' "$work"/objects/*.yaml; then
	fail "the chart has hooks, which Flux would apply as ordinary objects; pass --no-hooks, or use a HelmRelease"
fi

for file in "$work"/objects/*.yaml; do
	grep -qx 'kind: Secret' "$file" || continue
	name=${file##*/}
	if ! grep -q '^sops:' "$file"; then
		sops encrypt --encrypted-regex '^(data|stringData)$' --filename-override "$out/$name" "$file" >"$work/encrypted"
		mv "$work/encrypted" "$file"
	fi
	awk '
		/^[^ ]/ { inside = /^(data|stringData):/; sealed = sealed || /^sops:/; next }
		/^ +\? [^ ]+$/ { next } # A long key has a line to itself.
		inside && !/: (ENC\[.*\]|""|null)$/ { plain = 1 }
		END { exit plain || !sealed }
	' "$file" || fail "$name is not fully encrypted; check .sops.yaml"
done

mkdir -p "$out"
rm -f "$out"/*.yaml
cp "$work"/objects/*.yaml "$out"
