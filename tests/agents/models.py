"""A stand-in for Anthropic and OpenAI, whose model has its client edit a file and then run a command.

It refuses a request that does not fit the provider's published schema. It runs in the folder of provider.py's files, with
anthropic.json and openai.json in the folder that is its second argument, and writes each call to calls.log."""
import json
import pathlib
import sys
import time

import jsonschema

from tests.e2e import provider

FILE, TEXT = "greeting.txt", "edited by the agent\n"
COMMAND = f"touch waiting; until [ -e go ]; do sleep 0.2; done; tr a-z A-Z <{FILE} >shouted.txt"
BYTES_PER_TOKEN, OUTPUT_TOKENS = 4, 40


def find_fault(name, request, counting):
    """What the schema says, and the rules that only its descriptions state."""
    request = {"max_tokens": 10**6} | request if counting and name == "anthropic" else request
    if error := jsonschema.exceptions.best_match(SCHEMAS[name].iter_errors(request)):
        return f"{list(error.absolute_path)}: {error.message[:300]}"
    if not 1024 <= request.get("thinking", {}).get("budget_tokens", 1024) < max(request.get("max_tokens", 0), 1025):
        return "budget_tokens must be at least 1024, and less than max_tokens"
    if (request.get("max_output_tokens") or 16) < 16:
        return "max_output_tokens must be at least 16"


def claude_says(request):
    results = sum(part["type"] == "tool_result" for message in request["messages"] if isinstance(message["content"], list)
                  for part in message["content"])
    steps = [("Write", {"file_path": f"/work/{FILE}", "content": TEXT}), ("Bash", {"command": COMMAND, "timeout": 600000})]
    if results >= len(steps) or not any(tool.get("name") == "Bash" for tool in request.get("tools", [])):
        return {"type": "text", "text": ""}, {"type": "text_delta", "text": "All done."}
    return ({"type": "tool_use", "id": f"toolu_{results}", "name": steps[results][0], "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(steps[results][1])})


def anthropic_events(request, tokens):
    block, delta = claude_says(request)
    message = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant", "model": request["model"], "content": [],
               "usage": {"input_tokens": tokens, "output_tokens": 1}}
    return [{"type": "message_start", "message": message}, {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta}, {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if block["type"] == "tool_use" else "end_turn"},
             "usage": {"output_tokens": OUTPUT_TOKENS}}, {"type": "message_stop"}]


def codex_says(request):
    results = sum(item.get("type", "").endswith("_output") for item in request["input"])
    patch = f"*** Begin Patch\n*** Add File: {FILE}\n+{TEXT}*** End Patch\n"
    steps = [{"type": "custom_tool_call", "name": "apply_patch", "input": patch},
             {"type": "function_call", "name": "exec_command",
              "arguments": json.dumps({"cmd": COMMAND, "yield_time_ms": 30000})}]
    last = str(request["input"][-1].get("output", ""))
    if "running with session ID" in last:
        session = int(last.partition("session ID")[2].split()[0])
        return {"type": "function_call", "name": "write_stdin", "call_id": f"call_{results}",
                "arguments": json.dumps({"session_id": session, "chars": "", "yield_time_ms": 30000})}
    if results >= len(steps):
        return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
                "content": [{"type": "output_text", "text": "All done.", "annotations": []}]}
    return steps[results] | {"call_id": f"call_{results}"}


def openai_events(request, tokens):
    response = {"id": f"resp_{time.time_ns()}", "model": request["model"]}
    usage = {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS, "total_tokens": tokens + OUTPUT_TOKENS}
    return [{"type": "response.created", "response": response},
            {"type": "response.output_item.done", "output_index": 0, "item": codex_says(request)},
            {"type": "response.completed", "response": response | {"usage": usage}}]


APIS = {"/v1/messages": ("anthropic", anthropic_events), "/v1/responses": ("openai", openai_events),
        "/v1/messages/count_tokens": ("anthropic", None), "/v1/responses/input_tokens": ("openai", None)}


class Handler(provider.Handler):
    def serve(self):
        path, body, key = self.path.partition("?")[0], self.read_body(), self.find_key()
        if path not in APIS:
            return self.answer(b"{}", 404)
        if key not in pathlib.Path("keys").read_text().split():
            return self.answer(b"{}", 401)

        (name, events), request, tokens = APIS[path], json.loads(body), len(body) // BYTES_PER_TOKEN
        fault = find_fault(name, request, counting=not events)
        with open("calls.log", "ab", buffering=0) as log:
            log.write(json.dumps({"path": path, "key": key, "fault": fault, "tokens": tokens,
                                  "request": request}).encode() + b"\n")

        if fault:
            self.answer(json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": fault}}).encode(),
                        400)
        elif events:
            self.answer(self.stream(events(request, tokens)), Content_Type="text/event-stream")
        else:
            self.answer(json.dumps({"input_tokens": tokens}).encode(), Content_Type="application/json")

    do_GET = do_HEAD = do_POST = serve


if __name__ == "__main__":
    SCHEMAS = {name: jsonschema.Draft7Validator(json.loads(pathlib.Path(sys.argv[2], f"{name}.json").read_text()))
               for name in ["anthropic", "openai"]}
    provider.Server((sys.argv[1], 443), Handler).serve_forever()
