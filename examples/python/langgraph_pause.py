"""The same agent in a process that cannot wait: the graph is interrupted, and any later process resumes it.

Usage: python langgraph_pause.py PROVIDER:MODEL THREAD "Refund 20 for order A1"
Then, with no message: python langgraph_pause.py PROVIDER:MODEL THREAD
"""

import sys
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from langgraph_agent import guard, make_agent


def advance(model: Any, thread: str, message: str | None = None) -> str:
    # A resume only asks Onceover again. It approves nothing.
    start: Any = {"messages": [message]} if message else Command(resume=True)
    with SqliteSaver.from_conn_string("threads.db") as saver, guard.options(wait_seconds=0):
        state = make_agent(model, saver).invoke(start, {"configurable": {"thread_id": thread}})
    if "__interrupt__" in state:
        return f"Waiting for {state['__interrupt__'][0].value['approval_id']}."
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    print(advance(*sys.argv[1:]))
