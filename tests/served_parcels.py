"""A router with tunables, for the tests of tuning."""

import scoregraph as sg

HEAVY = sg.tunable("heavy", 100, low=0, high=2000)


class Parcel(sg.State):
    grams: int
    asks: bool = False
    answer: str | None = None


async def weigh(parcel, context):
    if parcel.asks:
        await context.ask("Is it packed?")


agent = sg.Agent(
    "parcels",
    Parcel,
    [
        sg.Step(weigh, then=["van", "bike"]),
        sg.Step(
            lambda _: {"answer": f"van over {HEAVY.value:g}"},
            name="van",
            score=sg.threshold("grams", HEAVY),
            then=[],
        ),
        sg.Step(lambda _: {"answer": "bike"}, name="bike", score=0.5, then=[]),
    ],
    start=["weigh"],
)
