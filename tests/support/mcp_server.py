"""A real MCP server. As a script it speaks stdio; `listening` serves it over HTTP on loopback."""

import os
import socket
import threading
from contextlib import contextmanager

from mcp.server import MCPServer


def build(*names):
    server = MCPServer("notes")
    for name in names:
        server.add_tool(lambda: "done", name=name, description="Does one small job.")
    return server


@contextmanager
def listening(app, token):
    """Yield the address of an app that answers 401 to any other bearer token."""
    import uvicorn
    from starlette.responses import PlainTextResponse

    async def guarded(scope, receive, send):
        sent = dict(scope.get("headers", [])).get(b"authorization", b"").decode()
        refused = scope["type"] == "http" and sent != f"Bearer {token}"
        await (PlainTextResponse(f"bad token {sent}", 401) if refused else app)(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(guarded, log_level="critical", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as port:
        thread = threading.Thread(target=server.run, args=([port],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{port.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    build(*os.environ["TOOLS"].split()).run()
