"""A scripted judge for app.py, in OpenAI's chat format. It knows that app's answers, and fails on the last of them.

python fake_model.py [PORT]
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Words from an answer, with its groundedness and quality.
SCRIPT = {
    "within five working days.\n": (1.0, 4),
    "overnight courier": (0.7, 3),
    "interest-free": (0.1, 1),
    "first couple of years": (0.2, 1),
    "but water damage": (1.0, 4),
    "whatever applies": (0.65, 2),
    "add a voucher": (0.1, 2),
}


class ScriptedJudge(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = request["messages"][-1]["content"].rpartition("<answer-")[2]
        scores = next((scores for words, scores in SCRIPT.items() if words in answer), None)
        if scores is None:
            self.send_error(503)
            return
        verdict = json.dumps({"reasoning": "Scripted.", "groundedness": scores[0], "quality": scores[1]})
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": verdict}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": request["model"], "choices": [choice]}).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8099), ScriptedJudge).serve_forever()
