"""Sorts a support ticket, then asks a person about a refund or lets a model answer.

scoregraph run examples/triage.py:triage "My mug arrived broken, I want my money back"
"""

from typing import Literal

from langgraph.types import interrupt
from pydantic import BaseModel

from scoregraph import Agent, State, Step, blocking, missing, run, when


class Ticket(State):
    text: str
    kind: Literal["refund", "question"] | None = None
    reply: str | None = None


class Kind(BaseModel):
    kind: Literal["refund", "question"]


async def classify(ticket, context):
    prompt = f"Is this message a request for a refund, or a question?\n\n{ticket.text}"
    return {"kind": (await context.model.typed(prompt, Kind)).kind}


def refund(ticket):
    amount = interrupt(f"How much should be refunded for: {ticket.text}")
    return {"reply": f"We will refund {amount}."}


async def answer(ticket, context):
    return {"reply": await context.model.text(f"Answer in one sentence: {ticket.text}")}


def is_refund(ticket):
    return ticket.kind == "refund"


triage = Agent(
    "triage",
    Ticket,
    steps=[
        Step(classify, score=missing("kind"), then=["refund", "answer"]),
        Step(refund, score=when(is_refund) * missing("reply"), timeout=30),
        Step(answer, score=0.5 * missing("reply")),
    ],
)
graph = triage.compile()

if __name__ == "__main__":
    print(blocking(run(triage, "Is green tea best brewed with boiling water?")).output["reply"])
