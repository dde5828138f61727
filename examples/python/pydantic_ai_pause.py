"""The same agent in a process that cannot wait: the run ends with a deferred call, and any later process resumes it.

Usage: python pydantic_ai_pause.py PROVIDER:MODEL THREAD "Refund 20 for order A1"
Then, with no message: python pydantic_ai_pause.py PROVIDER:MODEL THREAD
"""

import sys
from pathlib import Path
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter
from pydantic_ai_agent import agent, guard


def advance(model: Any, thread: str, message: str | None = None) -> str:
    saved, deferred = Path(f"{thread}.json"), Path(f"{thread}.deferred")
    history = ModelMessagesTypeAdapter.validate_json(saved.read_bytes()) if saved.exists() else []
    # True only lets the tool ask Onceover again. It approves nothing.
    again = None if message else DeferredToolResults(approvals=dict.fromkeys(deferred.read_text().split(), True))
    with guard.options(wait_seconds=0):
        result: Any = agent.run_sync(
            message,
            model=model,
            message_history=history,
            deferred_tool_results=again,
            output_type=[str, DeferredToolRequests],
        )
    saved.write_bytes(result.all_messages_json())
    if not isinstance(result.output, DeferredToolRequests):
        return str(result.output)
    waiting = result.output.metadata
    deferred.write_text(" ".join(waiting))
    return f"Waiting for {', '.join(call['approval_id'] for call in waiting.values())}."


if __name__ == "__main__":
    print(advance(*sys.argv[1:]))
