"""An agent loop: ask the model, send its calls through the gate, repeat."""

import itertools

from wire import serve


def loop(run):
    messages = [
        *run.call("prompt.get")["prompt"],
        *run.call("history.page", limit=20)["messages"],
        *run.context["input"]["messages"],
    ]
    tools = [tool["name"] for tool in run.context["tools"]]
    # The host refuses a model call past the agent's max_steps.
    for step in itertools.count():
        reply = run.call("models.invoke", key=f"reply/{step}", messages=messages, tools=tools, stream=True)["message"]
        if not reply.get("tool_calls"):
            return reply["content"]
        messages.append(reply)
        for index, call in enumerate(reply["tool_calls"]):
            told = run.call("tools.call", key=f"call/{step}/{index}", name=call["name"], args=call["args"])
            messages.append(
                {
                    "role": "tool",
                    "name": call["name"],
                    "tool_call_id": call["id"],
                    "content": told["text"],
                    "is_error": told["is_error"],
                }
            )


serve(loop=loop)
