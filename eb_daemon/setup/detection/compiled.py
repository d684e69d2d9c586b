"""The tools that come with Cargo and with Go."""

from collections.abc import Iterator
from dataclasses import replace

from eb_daemon.fs import globs
from eb_daemon.setup.detection.found import Candidate
from eb_daemon.setup.detection.package import Package

# Before Go 1.26, gofmt exits with 0 whatever it finds.
_GOFMT = 'diff=$(gofmt -d .) && test -z "$diff" || { printf "%s\\n" "$diff"; exit 1; }'


def tools_in(package: Package) -> Iterator[Candidate]:
    if package.first("Cargo.toml") and package.settings("Cargo.toml"):
        yield from _cargo(package)
    if package.first("go.mod"):
        yield package.candidate("go-test", "go.mod", "go", "test", "./...")
        yield package.candidate("go-vet", "go.mod", "go", "vet", "./...")
        gofmt = package.candidate("gofmt", "go.mod", "gofmt", "-d", ".")
        yield replace(gofmt, shell_text=_GOFMT, runs_packages=True)


def _cargo(package: Package) -> Iterator[Candidate]:
    is_workspace = "workspace" in package.settings("Cargo.toml")
    scope = ["--workspace"] * is_workspace + ["--locked"] * bool(package.first("Cargo.lock"))
    target = globs.escape(package.shown("target"))
    for tool, *flags in (
        ("test", *scope),
        ("clippy", "--all-targets", *scope),
        ("fmt", "--check", *["--all"] * is_workspace),
    ):
        found = package.candidate(f"cargo-{tool}", "Cargo.toml", "cargo", tool, *flags)
        yield replace(found, ignore=(target,), runs_packages=is_workspace)
