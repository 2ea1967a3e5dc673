"""The scripted model of `rensei harness check`, as a provider that the real gateway can call."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rensei.harnesses import script
from rensei.harnesses.dialects import DIALECTS


class StreamingModel:
    def __init__(self):
        self.script, self.requests = [], []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                wire = script.wire_of(self.path)
                model.requests.append((wire, request))
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                self.wfile.write(script.reply(wire, request, model.script))

            def log_message(self, *args):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()

    def arm(self, team, harness, wire, model=None):
        """An arm of the team's org on which `harness` reaches this server."""
        profile = team.post(
            "profiles",
            name=f"{harness} on {wire}",
            provider="local",
            model=model or DIALECTS[harness].model,
            wire=wire,
            auth_mode="none",
            base_url=f"http://127.0.0.1:{self._http.server_port}",
        )
        return {"harness": harness, "profile": profile["name"]}

    def was_told(self, text):
        return text in json.dumps(self.requests[-1])

    def close(self):
        self._http.shutdown()
        self._http.server_close()
