"""Asks an OpenAI-compatible server, through clients that last as long as the executor."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import anyio
from anyio.to_thread import run_sync

from eb_daemon.text import shorten

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_QUOTED_CHARACTERS = 300
_ALWAYS_SENT = {"accept", "content-type", "user-agent"}


class Unanswered(Exception):
    """Its text completes "The server ...". `is_about_the_request` if another might succeed."""

    def __init__(self, message: str, *, is_about_the_request: bool = False) -> None:
        super().__init__(message)
        self.is_about_the_request = is_about_the_request


class ChatClients:
    def __init__(self) -> None:
        self._clients: dict[tuple[str, str | None], AsyncOpenAI] = {}
        self._making = anyio.Lock()

    async def complete(
        self,
        base_url: str,
        key: str | None,
        model: str,
        messages: Sequence[Mapping[str, str]],
        schema: Mapping[str, Any],
    ) -> bytes:
        """The body of the response. The caller sets the time limit. Raises `Unanswered`."""
        async with self._making:
            if (base_url, key) not in self._clients:  # The import takes half a second.
                self._clients[base_url, key] = await run_sync(_new_client, base_url, key)
        openai, client = import_module("openai"), self._clients[base_url, key]
        # The package adds headers from OPENAI_* variables, which are for OpenAI alone.
        others = (name for name in client.default_headers if name.lower() not in _ALWAYS_SENT)
        headers = dict.fromkeys(others, openai.omit)
        headers["Authorization"] = f"Bearer {key}" if key else openai.omit
        form = {"name": "grade", "strict": True, "schema": schema}
        request: dict[str, Any] = {
            "messages": messages,
            "response_format": {"type": "json_schema", "json_schema": form},
        }
        try:
            response = await client.chat.completions.with_raw_response.create(
                model=model, extra_headers=headers, **request
            )
        except openai.APIStatusError as error:
            body = error.body.get("message") if isinstance(error.body, dict) else error.body
            said = shorten(" ".join(str(body or "").split()), _QUOTED_CHARACTERS)
            message = f"answered with status {error.status_code}" + (said and f": {said}")
            is_own = error.status_code == 413 or "context" in said.lower()
            raise Unanswered(message, is_about_the_request=is_own) from None
        except openai.OpenAIError as error:
            why = str(error.__cause__ or "") or error
            raise Unanswered(f"could not be reached: {why}") from None
        content: bytes = response.content
        return content

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            for client in self._clients.values():
                await client.close()


def _new_client(base_url: str, key: str | None) -> "AsyncOpenAI":
    from openai import AsyncOpenAI

    # With no key of its own, it would take OPENAI_API_KEY.
    client = AsyncOpenAI(base_url=base_url, api_key=key or "none", timeout=None)
    client.chat.completions.with_raw_response  # noqa: B018 - It imports on first use.
    return client
