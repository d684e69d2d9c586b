"""The values in a config, a `.env` or the environment that may be secrets, and masking them."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from eb_daemon.model.config import Config
from eb_daemon.model.outcome import CaseVerdict, Location, Outcome
from eb_daemon.model.project import Project

T = TypeVar("T")

MASK = "***"
ENV_REFERENCE = re.compile(r"\{env:([A-Za-z_]\w*)\}", re.ASCII)
"""In a value of `[harness] env` or `provider_env`."""

_SHORTEST, _SHORTEST_PASSWORD = 8, 6
"""Masking "1" or "true" would wreck all output, and hide nothing."""
_SECRET_NAME = re.compile(r"(?i)(?:key|token|secret|password|pass|pwd)(?:_|$)")
_ENV_FILES = (".env", ".env.local", ".env.development", ".env.test", ".env.production", ".envrc")
_ASSIGNMENT = re.compile(
    r"""(?m)^\ufeff?[ \t]*(?:export +)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(\S+))"""
)
_NUMBER = re.compile(r"[\d.]+")
_WORD = re.compile(r"[\w+-]{8,}")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_CUT = re.compile(r"\n?\[\.\.\. [^\]\n]{1,60}\]\n?|…|\.\.\.")
_OUR_DETAILS = ("agent_type", "model", "reasoning_effort", "raw_response_path")


@dataclass(frozen=True)
class Secrets:
    forms: tuple[str, ...] = ()
    """Each value as it is and as programs escape it, the longest first."""

    @classmethod
    def of(
        cls, project: Project, environment: Mapping[str, str], env_files: Iterable[str] = ()
    ) -> "Secrets":
        """A value that is the path of something is no secret, and messages need it."""
        files = (*(f"{project.root}/{name}" for name in _ENV_FILES), *env_files)
        named = ((name, environment[name]) for name in filter(_is_credentials_name, environment))
        found = chain(named, *map(_assignments, files))
        values = chain(_values(project.config, environment), filter(_is_credential, found))
        kept = (pair for pair in values if not os.path.exists(os.path.join(project.root, pair[1])))
        return cls(_forms(tuple(kept)))

    @classmethod
    def of_keys(cls, project: Project, environment: Mapping[str, str]) -> "Secrets":
        """Without what the config gives judges and alerts, which may be any setting."""
        return cls.of(replace(project, config=Config(grader=project.config.grader)), environment)

    def mask(self, value: T) -> T:
        """Text, or structs and JSON's containers with text in them."""
        masked: T = self._masked(value) if self.forms else value
        return masked

    def mask_outcome(self, outcome: Outcome) -> Outcome:
        """What programs act on stays: the status, locations' paths and a judge's settings."""
        if not self.forms:
            return outcome
        fields = (
            "reason",
            "error_detail",
            "stdout",
            "stderr",
            "prompt",
            "final_message",
            "run_failure",
            "output",
        )
        return replace(
            outcome,
            warnings=self.mask(outcome.warnings),
            details=self.mask_details(outcome.details),
            locations=self._mask_places(outcome.locations),
            cases=self.mask_cases(outcome.cases),
            **{name: self.mask(getattr(outcome, name)) for name in fields},
        )

    def mask_cases(self, cases: Iterable[CaseVerdict]) -> tuple[CaseVerdict, ...]:
        return tuple(
            replace(
                case,
                id=self.mask(case.id),
                reason=self.mask(case.reason),
                locations=self._mask_places(case.locations),
                output=self.mask(case.output),
            )
            if case.reason or case.locations or case.output or self.mask(case.id) != case.id
            else case
            for case in cases
        )

    def mask_details(self, details: Mapping[str, T]) -> dict[str, T]:
        return {k: v if k in _OUR_DETAILS else self.mask(v) for k, v in details.items()}

    def _mask_places(self, places: Iterable[Location]) -> tuple[Location, ...]:
        return tuple(replace(at, message=self.mask(at.message)) for at in places)

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, list | tuple):
            return type(value)(map(self._masked, value))
        if isinstance(value, dict):
            return {self._masked(key): self._masked(item) for key, item in value.items()}
        if isinstance(value, msgspec.Struct):
            fields = msgspec.structs.asdict(value)
            return replace(value, **{name: self._masked(item) for name, item in fields.items()})
        return value

    def _text(self, text: str) -> str:
        for form in self.forms:
            text = text.replace(form, MASK)
        # Long text is cut before it gets here, and a cut can run through a secret.
        ends = [
            form for form in self.forms if form[:_SHORTEST] in text or form[-_SHORTEST:] in text
        ]
        if not ends:
            return text
        pieces, marks = _CUT.split(text), _CUT.findall(text)
        for n in range(len(marks)):
            for form in ends:
                pieces[n] = _without_start_of(form, pieces[n])
                pieces[n + 1] = _without_start_of(form[::-1], pieces[n + 1][::-1])[::-1]
        return "".join(piece + mark for piece, mark in zip(pieces, [*marks, ""], strict=True))


def _without_start_of(form: str, text: str) -> str:
    """For a `text` that ends partway through `form`."""
    at = text.find(form[:_SHORTEST], -len(form))
    while at >= 0 and not form.startswith(text[at:]):
        at = text.find(form[:_SHORTEST], at + 1)
    return text if at < 0 else text[:at] + MASK


def _values(config: Config, environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each with the name of its variable, if it has one."""
    for table in (config.harness.env, *(agent.provider_env for agent in config.agents.values())):
        for name, value in (table or {}).items():
            yield from ((name, part) for part in ENV_REFERENCE.split(value)[::2])
            for source in ENV_REFERENCE.findall(value):
                yield f"{name}_{source}", environment.get(source, "")
    if variable := config.grader.api_key_env:
        yield "API_KEY", environment.get(variable, "")
    yield from (("", url) for url in config.alerts.urls)
    for argument in config.alerts.command[1:]:
        yield argument.partition("=")[::2] if argument.startswith("--") else ("", argument)


@lru_cache(maxsize=1024)
def _is_credentials_name(name: str) -> bool:
    return name.upper().endswith(("KEY", "TOKEN", "SECRET", "PASSWORD"))


def _is_credential(assignment: tuple[str, str]) -> bool:
    """Nobody has said that it is a secret, so a word such as `postgres` must not count."""
    name, value = assignment
    is_random = len(value) >= 12 and re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return _is_credentials_name(name) and bool(is_random or len(value) >= 3 * _SHORTEST)


def _assignments(path: str) -> Iterator[tuple[str, str]]:
    if os.path.isfile(path):  # A password manager may put a FIFO there.
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            yield from ((name, "".join(v)) for name, *v in _ASSIGNMENT.findall(file.read(1 << 20)))


@lru_cache(maxsize=4)
def _forms(values: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    forms = {secret for name, value in values for secret in _secrets_in(name, value.strip())}
    forms |= {repr(form)[1:-1] for form in forms} | {quote(os.fsencode(f), "") for f in forms}
    for _ in range(2):  # An agent's events quote a tool's output, which may be JSON itself.
        escaped = {json.dumps(f, ensure_ascii=only)[1:-1] for f in forms for only in (True, False)}
        forms |= escaped | {form.replace("/", "\\/") for form in escaped}
    return tuple(sorted(forms, key=lambda form: (-len(form), form)))


def _secrets_in(name: str, value: str) -> Iterator[str]:
    """A message may quote only the token in a URL or a header, or one line of a key."""
    if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_PASSWORD and value != "Bearer":
        yield value
    for whole in (value, *(line for line in value.splitlines() if len(line) >= 2 * _SHORTEST)):
        if len(whole) >= _SHORTEST and not _NUMBER.fullmatch(whole):
            yield whole
    yield from (word for word in _URL_PASSWORD.findall(value) if len(word) >= _SHORTEST_PASSWORD)
    for word in _WORD.findall(value):
        if len(word) >= 3 * _SHORTEST or (re.search(r"\d", word) and re.search("[A-Za-z]", word)):
            yield word
