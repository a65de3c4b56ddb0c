"""speech_sidecar.py [PORT]: OpenAI's /v1/audio/speech around espeak-ng, on loopback. It prints its base URL."""

import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

MAX_CHARS = 4096
WORDS_A_MINUTE = 175


def speak(request: dict[str, Any]) -> bytes:
    """As espeak-ng streams it: a WAV whose header does not have its length. Any model name will do."""
    for field in ("model", "input", "voice"):
        if not isinstance(request.get(field), str) or not request[field]:
            raise ValueError(f"{field} is required")
    if len(request["input"]) > MAX_CHARS:
        raise ValueError(f"input has over {MAX_CHARS} characters")
    if request.get("response_format") != "wav":
        raise ValueError("response_format must be wav")
    pace = str(round(WORDS_A_MINUTE * float(request.get("speed", 1))))
    command: list[str] = ["espeak-ng", "--stdout", "--stdin", "-v", request["voice"], "-s", pace]
    text: str = request["input"]
    spoken = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if spoken.returncode != 0:
        raise ValueError(f"Unknown voice {request['voice']}")
    return spoken.stdout


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/audio/speech":
            self.send_error(404)
            return
        try:
            status, media_type, body = 200, "application/octet-stream", speak(json.loads(request))
        except ValueError as problem:
            error = {"message": str(problem), "type": "invalid_request_error", "param": None, "code": None}
            status, media_type, body = 400, "application/json", json.dumps({"error": error}).encode()
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
