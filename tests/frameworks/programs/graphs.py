"""The graphs that `langgraph dev` serves."""

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


def graph_of(node):
    return StateGraph(MessagesState).add_node("only", node).add_edge(START, "only").compile()


def answer_to(state):
    return f"The ferry to {state['messages'][-1].text} leaves."


def answer_whole(state):
    return {"messages": [AIMessage(answer_to(state))]}


async def answer_word_by_word(state):
    model = GenericFakeChatModel(messages=iter([answer_to(state)]))
    return {"messages": [await model.ainvoke(state["messages"])]}


def ask_first(_state):
    day = interrupt("Which day?")
    return {"messages": [AIMessage(f"Booked for {day}.")]}


plain = graph_of(answer_whole)
streamed = graph_of(answer_word_by_word)
asking = graph_of(ask_first)
