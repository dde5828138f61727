"""The examples, and what else each framework does to a tool. Only the models are scripted."""

from __future__ import annotations

import asyncio
import importlib
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import pytest
from conftest import ROOT, Desk, Server, soon
from langchain.agents import create_agent
from langchain.tools import InjectedState, InjectedToolCallId, ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic_ai import Agent, ModelResponse, ModelRetry, RunContext, TextPart, Tool, ToolCallPart, ToolReturn
from pydantic_ai.models.function import FunctionModel

from onceover import GuardError, ToolError

EXAMPLES = ROOT / "examples/python"
REFUND = {"order_id": "A1", "amount": 20}
NOTICE = (
    """[Onceover] A person changed this call's arguments to {"order_id":"A1","amount":12.5}. """
    "Do not retry the original call."
)


class ChatModel(BaseChatModel):
    """Calls `refund`, and then repeats what it was told."""

    args: dict[str, Any] = REFUND

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_: Any, **__: Any) -> Any:
        return self

    def _generate(self, messages: Any, *_: Any, **__: Any) -> ChatResult:
        call = AIMessage("", tool_calls=[{"name": "refund", "args": self.args, "id": "call_1"}])
        reply = AIMessage(messages[-1].text) if isinstance(messages[-1], ToolMessage) else call
        return ChatResult(generations=[ChatGeneration(message=reply)])


def function_model() -> FunctionModel:
    def reply(messages: Any, _: Any) -> ModelResponse:
        last = messages[-1].parts[-1]
        is_first = last.part_kind == "user-prompt"
        return ModelResponse([ToolCallPart("refund", REFUND, "call_1") if is_first else TextPart(str(last.content))])

    return FunctionModel(reply)


MODELS: dict[str, Any] = {"langgraph": ChatModel, "pydantic_ai": function_model}
each_framework = pytest.mark.parametrize("framework", MODELS)


@pytest.fixture
def billing(server: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Desk]:
    desk = Desk(server, "billing")
    monkeypatch.setenv("ONCEOVER_URL", server.url)
    monkeypatch.setenv("ONCEOVER_API_KEY", desk.key)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    Path("refunds.txt").touch()
    yield desk
    for file in EXAMPLES.glob("*.py"):
        sys.modules.pop(file.stem, None)


def refunds() -> list[str]:
    return Path("refunds.txt").read_text().splitlines()


@each_framework
def test_without_its_three_lines_the_example_pays_unasked(billing: Desk, framework: str) -> None:
    lines = (EXAMPLES / f"{framework}_agent.py").read_text().splitlines()
    original = [line for line in lines if not line.endswith("# guard")]
    assert len(lines) - len(original) == 3
    module: dict[str, Any] = {"__name__": "original"}
    exec(compile("\n".join(original), "original.py", "exec", dont_inherit=True), module)
    assert module["answer"](MODELS[framework](), "Refund A1") == "Refunded 20 for A1."
    assert (refunds(), billing.actions()) == (["A1 20"], [])


@each_framework
def test_the_example_waits_and_tells_its_model(billing: Desk, framework: str) -> None:
    example = importlib.import_module(f"{framework}_agent")
    rejected = soon(lambda: example.answer(MODELS[framework](), "Refund A1"))
    billing.decide("reject", comment="Offer a voucher.")
    assert "Offer a voucher." in rejected.result(60)
    edited = soon(lambda: example.answer(MODELS[framework](), "Refund A1"))
    assert (billing.question()["args"], refunds()) == (REFUND, [])
    billing.decide("edit", args={**REFUND, "amount": 12.5})
    assert edited.result(60) == f"{NOTICE}\nRefunded 12.5 for A1."
    assert refunds() == ["A1 12.5"]


@each_framework
def test_pending_is_the_frameworks_own_pause(billing: Desk, framework: str) -> None:
    example, model, thread = importlib.import_module(f"{framework}_pause"), MODELS[framework](), str(uuid.uuid4())
    waiting = example.advance(model, thread, "Refund A1")
    assert waiting == f"Waiting for {billing.question()['id']}."
    assert [example.advance(model, thread) for _ in range(2)] == [waiting, waiting]
    assert refunds() == []

    billing.decide()
    paused = {file: file.read_bytes() for file in Path().iterdir() if file.name != "refunds.txt"}
    assert example.advance(model, thread) == "Refunded 20 for A1."
    # As if the process had died after the refund, and before the framework saved its result.
    for file, saved in paused.items():
        file.write_bytes(saved)
    assert example.advance(model, thread) == "Refunded 20 for A1."
    assert (refunds(), billing.statuses()) == (["A1 20"], ["succeeded"])


@each_framework
def test_an_equal_call_under_a_reused_id_in_a_later_turn_is_another_call(billing: Desk, framework: str) -> None:
    example, model, thread = importlib.import_module(f"{framework}_pause"), MODELS[framework](), str(uuid.uuid4())
    for made in (1, 2):
        waiting = example.advance(model, thread, "Refund A1")
        assert waiting.startswith("Waiting for")
        billing.decide()
        assert example.advance(model, thread) == "Refunded 20 for A1."
        assert refunds() == ["A1 20"] * made


def answer_after_edit(desk: Desk, framework: str, function: Any, **options: Any) -> str:
    def answer() -> str:
        if framework == "pydantic_ai":
            return Agent(function_model(), tools=[Tool(function, name="refund")]).run_sync("Go").output
        agent: Any = create_agent(ChatModel(), [tool("refund", description="Refund.", **options)(function)])
        return str(asyncio.run(agent.ainvoke({"messages": ["Go"]}))["messages"][-1].text)

    answered = soon(answer)
    desk.decide("edit", args={**REFUND, "amount": 12.5})
    return answered.result(60)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("framework", "result", "text"),
    [
        ("langgraph", {"paid": True}, '{"paid": true}'),
        ("langgraph", ("Paid.", {"receipt": 1}), "Paid."),
        ("langgraph", Command(update={"messages": [ToolMessage("Paid.", tool_call_id="call_1")]}), "Paid."),
        ("langgraph", ToolError("Too late."), "Too late."),
        ("pydantic_ai", {"paid": True}, '{"paid": true}'),
        ("pydantic_ai", ToolReturn("Paid."), "Paid."),
        ("pydantic_ai", ToolError("Too late."), "Too late."),
    ],
)
def test_the_model_is_told_of_an_edit(desk: Desk, is_async: bool, framework: str, result: Any, text: str) -> None:
    def refund(order_id: str, amount: float) -> Any:
        if isinstance(result, Exception):
            raise result
        return result

    async def refund_async(order_id: str, amount: float) -> Any:
        return refund(order_id, amount)

    options = {"response_format": "content_and_artifact"} if isinstance(result, tuple) else {}
    guarded = desk.guard.tool(refund_async if is_async else refund)
    assert answer_after_edit(desk, framework, guarded, **options) == f"{NOTICE}\n{text}"


@each_framework
def test_a_tools_own_code_gets_an_edited_calls_result_as_it_is(desk: Desk, framework: str) -> None:
    @desk.guard.tool()
    def pay(order_id: str, amount: float) -> dict[str, float]:
        return {"paid": amount}

    def refund(order_id: str, amount: float) -> str:
        return f"Paid {pay(order_id, amount)['paid']}."

    assert answer_after_edit(desk, framework, refund) == "Paid 12.5."


def test_langchain_injects_what_the_server_never_sees(desk: Desk) -> None:
    async def refund(
        order_id: str,
        config: RunnableConfig,
        runtime: ToolRuntime,
        state: Annotated[dict[str, Any], InjectedState],
        call_id: Annotated[str, InjectedToolCallId],
    ) -> str:
        """Refund an order."""
        return f"{order_id} {config['configurable']['thread_id']} {runtime.tool_call_id} {[*state]} {call_id}"

    guarded = tool(desk.guard.tool(name="allowed")(refund))
    assert (guarded.args, guarded.description) == (tool(refund).args, "Refund an order.")
    agent: Any = create_agent(ChatModel(args={"order_id": "A1"}), [guarded], checkpointer=InMemorySaver())
    # Both threads have a call_1, and each is a call of its own.
    for thread in ("t1", "t2"):
        state = asyncio.run(agent.ainvoke({"messages": ["Go"]}, {"configurable": {"thread_id": thread}}))
        assert state["messages"][-1].text == f"A1 {thread} call_1 ['messages'] call_1"
    [call] = desk.server.get("/guard/calls", app=desk.app, session="t2")["calls"]
    assert call["args"] == {"order_id": "A1"}


def test_a_graphs_own_node_calls_twice_and_catches_a_refusal(desk: Desk) -> None:
    made = []

    def ring() -> None:
        made.append("rang")

    def node(state: MessagesState) -> dict[str, Any]:
        for _ in range(2):
            desk.guard.tool(name="allowed", repeatable=True)(ring)()
        try:
            desk.guard.tool(name="forbidden")(ring)()
        except GuardError as error:
            return {"messages": [error.code]}
        return {}

    graph: Any = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(InMemorySaver())
    state = graph.invoke({"messages": []}, {"configurable": {"thread_id": "t"}})
    assert (made, state["messages"][-1].text) == (["rang", "rang"], "denied")


def test_pydantic_ai_is_found_by_a_tool_that_takes_no_context(desk: Desk) -> None:
    agent = Agent(function_model())

    @agent.tool_plain
    @desk.guard.tool(name="forbidden")
    def refund(order_id: str, amount: int) -> None: ...

    result = agent.run_sync("Go", conversation_id="c1")
    assert "was not called" in result.output
    assert len(desk.server.get("/guard/calls", app=desk.app, session="c1")["calls"]) == 1


@pytest.mark.parametrize("error", [None, ToolError("No such order."), ModelRetry("No such order.")])
def test_pydantic_ai_injects_its_context_and_hears_of_failures(desk: Desk, error: Exception | None) -> None:
    def refund(ctx: RunContext[object], order_id: str, amount: int) -> str:
        """Refund an order.

        Args:
            order_id: As on the receipt.
            amount: In euros.
        """
        if error:
            raise error
        return f"{ctx.deps is deps}"

    deps, guarded = object(), Tool(desk.guard.tool(name="allowed")(refund))
    assert guarded.tool_def == Tool(refund).tool_def
    output = Agent(function_model(), deps_type=object, tools=[guarded]).run_sync("Go", deps=deps).output
    assert output == ("No such order." if error else "True")
    assert [(one["args"], one["status"]) for one in desk.actions()] == [(REFUND, "failed" if error else "succeeded")]
