#!/usr/bin/env bash
# Runs cargo-mutants over the reader and the transformer, against their unit tests alone.
#
# Both are pure, so each is copied into a small crate of its own, where a mutant costs seconds to build and test.
# Results are in target/mutants/mutants.out. Arguments go to cargo-mutants. The tests of limits take most of the time,
# so it is quickest to leave them for the mutants that survive the others:
#
#     scripts/mutants.sh -- -- --skip limits
#     scripts/mutants.sh --iterate
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/target/mutants
rm -rf "$work"/{base,reader,transformer}
mkdir -p "$work"/{base,reader,transformer}/src
cd "$work"

# The project's own lines for these dependencies, so that versions and features are the same.
dependencies() {
    local IFS='|'
    grep -E "^($*) = " "$root/Cargo.toml"
}

# A crate's name, and the crates beside it that it may know. Its dependencies come on standard input.
manifest() {
    local name=$1 known
    shift
    {
        printf '[package]\nname = "%s"\nedition = "2024"\n[lib]\ndoctest = false\n[dependencies]\n' "$name"
        cat
        for known; do echo "$known = { path = \"../$known\" }"; done
    } >"$name/Cargo.toml"
}

cp -p "$root/Cargo.lock" .
cat >Cargo.toml <<END
[workspace]
members = ["base", "reader", "transformer"]
resolver = "3"
[profile.dev]
debug = false
END

cp -rp "$root"/src/{name.rs,journal,schema} base/src
sed 's/pub(crate)/pub/' "$root/src/error.rs" >base/src/error.rs
printf 'pub mod %s;\n' error journal name schema >base/src/lib.rs
dependencies flate2 hex jiff serde toml | manifest base

cp -rp "$root/src/reader" reader/src
echo 'pub use base::*; pub mod reader;' >reader/src/lib.rs
dependencies hashbrown serde serde_json tempfile tracing | manifest reader base

cp -rp "$root/src/transformer" transformer/src
echo 'pub use ::reader::*; pub mod transformer;' >transformer/src/lib.rs
dependencies hashbrown hex serde serde_json tracing | manifest transformer reader

# A mutant can make a loop allocate for ever.
ulimit -v 4000000
exec nice cargo mutants --in-place --package reader --package transformer --timeout 30 --cap-lints true "$@"
