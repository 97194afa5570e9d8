"""A secretary with two executors, one of them your own."""

import scoregraph as sg


class Errand(sg.State):
    text: str
    answer: str | None = None


@sg.tool(risk="dangerous")
def buy(what: str) -> str:
    """Buy something for the office."""
    return f"Bought: {what}"


async def go_shopping(errand):
    result = await sg.Guard([buy]).call("buy", {"what": errand.text.splitlines()[0]})
    return {"answer": result.text}


buyer = sg.Agent("buyer", Errand, [sg.Step(go_shopping)])
office = sg.secretary(
    [sg.Executor(buyer, ["buy or order supplies"]), sg.Executor("reflection", ["write a text"])],
    auto_clarify=True,
    auto_dispatch=True,
)

if __name__ == "__main__":
    reply = sg.blocking(sg.run(office, "idea:Order printer paper")).output
    print(reply["answer"])
    decision = reply["decisions"][0]["id"]
    print(sg.blocking(sg.run(office, f"decide:{decision}:approve")).output["answer"])
