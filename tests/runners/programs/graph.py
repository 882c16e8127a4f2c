"""A LangGraph agent on a runner. Each node's work is a step, which tells the witness."""

import json
import operator
import sys
from typing import Annotated, TypedDict

import httpx
from a2a_edge import serve
from langgraph.graph import END, START, StateGraph

options = json.loads(sys.argv[1])
witness = options.pop("witness")


class State(TypedDict):
    notes: Annotated[list[str], operator.add]


def node(name):
    def visit(state, runtime):
        context = runtime.context["job"]

        def work():
            note = httpx.post(witness, json={"runner": options["name"], "step": name}, timeout=None).json()
            context.write(f"{note}. ")
            return note

        return {"notes": [context.step(name, work)]}

    return visit


builder = StateGraph(State)
for name in ("plan", "research", "draft"):
    builder.add_node(name, node(name))
builder.add_edge(START, "plan")
builder.add_edge("plan", "research")
builder.add_conditional_edges("research", lambda state: "research" if len(state["notes"]) < 3 else "draft")
builder.add_edge("draft", END)
graph = builder.compile()


def run(turn, context):
    state = graph.invoke({"notes": []}, context={"job": context})
    context.write(f"{len(state['notes'])} notes.")


serve(run, **options)
