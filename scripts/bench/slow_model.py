"""An OpenAI-compatible server that takes 100 ms. It prints its port, and counts at `GET /`."""

import asyncio
import json
import re
from contextlib import suppress

SECONDS = 0.1
_requests = 0


def _completion(request: bytes) -> bytes:
    said = '{"reason": "Fine.", "score": 1}' if b"response_format" in request else "billing"
    message = {"role": "assistant", "content": said}
    body = {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        "usage": {"prompt_tokens": 20, "completion_tokens": 1, "total_tokens": 21},
    }
    return json.dumps(body).encode()


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    global _requests
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            body = b"%d" % _requests
            if length := re.search(rb"(?i)content-length: (\d+)", head):
                _requests += 1
                body = _completion(await reader.readexactly(int(length[1])))
                await asyncio.sleep(SECONDS)
            start = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
            writer.write(b"%sContent-Length: %d\r\n\r\n%s" % (start, len(body), body))
    writer.close()


async def main() -> None:
    server = await asyncio.start_server(_serve, "127.0.0.1", 0, backlog=256)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
