"""A scripted model on loopback, which speaks the APIs of Anthropic, OpenAI and Google.

Its script is a generator that yields `(tool, arguments)` and is sent each result as the client showed it.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = "All done."


class Model(ThreadingHTTPServer):
    def __init__(self, script, prefix, log):
        """`prefix` is what the client puts before the names of our tools. Requests are written to `log`."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.prefix, self.log = script, prefix, log
        self.call, self.calls_made = next(script), 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, results):
        """The id, name and arguments of the call that follows these results, or None at the end."""
        if len(results) > self.calls_made and self.call:
            self.calls_made += 1
            try:
                self.call = self.script.send(results[-1])
            except StopIteration:
                self.call = None
        return self.call and (f"call_{self.calls_made}", self.prefix + self.call[0], self.call[1])


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.log.write_text(json.dumps(request, indent=1, ensure_ascii=False), encoding="utf-8")
        api = _APIS.get(self.path.partition("?")[0].rpartition("/")[2].rpartition(":")[2])
        if api is None:
            self.send_error(404)
            return
        # Clients also ask for titles and summaries. Those requests offer no tools, and get plain text.
        events = list(api(request, self.server.next_call if _offers_tools(request) else lambda _: None))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def _offers_tools(request):
    return request.get("tools") or any("tools" in item for item in request.get("input", []))


def _anthropic(request, next_call):
    blocks = [block for message in request["messages"] for block in message["content"]]
    call = next_call([each["content"] for each in blocks if isinstance(each, dict) and "tool_use_id" in each])
    if call:
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": usage,
    }
    yield {"type": "message_start", "message": message | {"id": f"msg_{len(blocks)}"}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if call else "end_turn"},
        "usage": usage,
    }
    yield {"type": "message_stop"}


def _responses(request, next_call):
    """Codex calls tools from JavaScript, inside its own `exec` tool."""
    call = next_call([item["output"] for item in request["input"] if "output" in item])
    if call:
        code = f'// @exec: {{"yield_time_ms": 120000}}\ntext(await tools.{call[1]}({json.dumps(call[2])}))'
        item = {"type": "custom_tool_call", "call_id": call[0], "name": "exec", "input": code}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    yield {"type": "response.created", "response": {"id": "response"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "response"}}


def _gemini(request, next_call):
    parts = [part for content in request["contents"] for part in content["parts"]]
    call = next_call([part["functionResponse"]["response"] for part in parts if "functionResponse" in part])
    part = {"functionCall": {"name": call[1], "args": call[2]}} if call else {"text": DONE}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def _chat(request, next_call):
    call = next_call([message["content"] for message in request["messages"] if message["role"] == "tool"])
    delta = {"content": DONE}
    if call:
        function = {"name": call[1], "arguments": json.dumps(call[2])}
        delta = {"tool_calls": [{"index": 0, "id": call[0], "type": "function", "function": function}]}
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": request["model"]}
    yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]}


_APIS = {
    "messages": _anthropic,
    "responses": _responses,
    "streamGenerateContent": _gemini,
    "completions": _chat,
}
