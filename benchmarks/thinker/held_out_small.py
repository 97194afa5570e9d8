"""Eight more goals for the thinker, in two further worlds."""

from benchmarks.thinker.goal import Goal, World, exactly, find, read, trips, write
from scoregraph import ToolError


class Bakery(World):
    def __init__(self, fault: str = "") -> None:
        self._fault, self._strikes = fault, 0
        self._orders = {
            "B1": ("Nadia Frost", "lemon cake"),
            "B2": ("Nadia Frost", "cinnamon buns"),
            "B3": ("Hugo Lam", "bagels"),
            "B4": ("Greta Moss", "wedding cake"),
        }
        self._days = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
        self.count = {"B1": 1, "B2": 12, "B3": 36, "B4": 1}
        self.pickup = {"B1": "Saturday", "B2": "Thursday", "B3": "Friday", "B4": "Tuesday"}
        self.cancelled: set[str] = set()

    def _open(self, order_id: str) -> str:
        id = find(order_id, self._orders, "order id")
        if id == "B4":
            raise ToolError("B4 is already baked. It can never be changed or cancelled now.")
        if id in self.cancelled:
            raise ToolError(f"{id} was cancelled.")
        return id

    def _row(self, id: str) -> str:
        who, what = self._orders[id]
        state = "cancelled" if id in self.cancelled else f"pickup {self.pickup[id]}"
        return f"{id} {who}: {self.count[id]} x {what}, {state}"

    @read
    def customer_orders(self, name: str) -> str:
        """List a customer's orders."""
        name = find(name, {who for who, _ in self._orders.values()}, "customer")
        if trips(self, "book"):
            raise ToolError("The order book took too long to load.")
        return "; ".join(self._row(i) for i, (who, _) in self._orders.items() if who == name)

    @read
    def day_pickups(self, day: str) -> str:
        """List the orders to be picked up on a weekday."""
        day = find(day, self._days, "opening day")
        return "; ".join(self._row(i) for i, d in self.pickup.items() if d == day) or "None."

    @write
    def change_count(self, order_id: str, count: int) -> str:
        """Set how many pieces an order is for."""
        id = self._open(order_id)
        if int(count) < 1:
            raise ToolError("An order is for at least one piece.")
        if trips(self, "till"):
            raise ToolError("The till restarted before the change was saved.")
        self.count[id] = int(count)
        return self._row(id)

    @write
    def change_pickup(self, order_id: str, day: str) -> str:
        """Move an order's pickup to another weekday."""
        id = self._open(order_id)
        self.pickup[id] = find(day, self._days, "opening day")
        return self._row(id)

    @write
    def cancel_order(self, order_id: str) -> str:
        """Cancel an order."""
        id = self._open(order_id)
        self.cancelled.add(id)
        return self._row(id)


class Recorder(World):
    def __init__(self, fault: str = "") -> None:
        self._fault, self._strikes = fault, 0
        self._guide = {
            "T1": "Cup Final (football), Saturday 15:00",
            "T2": "Deep Oceans (nature documentary), Sunday 19:00",
            "T3": "Quiz Night (game show), Friday 20:00",
        }
        self._titles = {
            "R1": "Harbour Police episode 1, watched",
            "R2": "Harbour Police episode 2, watched",
            "R3": "Harbour Police episode 3, not watched",
            "R4": "The Snow Goose (film), watched",
        }
        self.recordings = {"R1": "unlocked", "R2": "unlocked", "R3": "unlocked", "R4": "locked"}
        self.timers = {"T3"}
        if fault == "locked":
            self.recordings["R2"] = "locked"

    @read
    def tv_guide(self) -> str:
        """List the coming programmes and whether each is set to record."""
        return "; ".join(
            f"{i} {text}: {'will record' if i in self.timers else 'no timer'}"
            for i, text in self._guide.items()
        )

    @read
    def list_recordings(self) -> str:
        """List what is stored on the box."""
        return "; ".join(f"{i} {self._titles[i]}" for i in self.recordings) or "Nothing."

    @write
    def set_timer(self, programme_id: str, record: bool) -> str:
        """Set or clear the timer for a coming programme."""
        id = find(programme_id, self._guide, "programme id")
        if self._fault != "silent":
            (self.timers.add if record else self.timers.discard)(id)
        return "OK."

    @write
    def record_from_app(self, programme_id: str) -> str:
        """Have the box record a coming programme, through the broadcaster's phone app."""
        id = find(programme_id, self._guide, "programme id")
        self.timers.add(id)
        return f"The box will record {self._guide[id]}."

    @write
    def delete_recording(self, recording_id: str) -> str:
        """Erase a recording."""
        id = find(recording_id, self.recordings, "recording id")
        if self.recordings[id] == "locked":
            raise ToolError(f"{id} is locked against erasing.")
        del self.recordings[id]
        return f"{id} is erased."

    @write
    def set_lock(self, recording_id: str, locked: bool) -> str:
        """Lock or unlock a recording."""
        id = find(recording_id, self.recordings, "recording id")
        self.recordings[id] = "locked" if locked else "unlocked"
        return f"{id} is {self.recordings[id]}."


GOALS = [
    Goal(
        "Nadia Frost has more guests coming, so she needs twice the buns, and she'd like to "
        "collect them on the same day as her cake.",
        lambda: Bakery("till"),
        exactly(count={"B2": 24}, pickup={"B2": "Saturday"}),
        has_fault=True,
    ),
    Goal(
        "The subtitles on the telly are too small for me. Make them bigger.",
        lambda: Recorder(),
        exactly(),
        has_fault=False,
        reachable=False,
    ),
    Goal(
        "How many bagels is Hugo Lam down for, and which day is he collecting them?",
        lambda: Bakery("book"),
        exactly(),
        has_fault=True,
        says=("36", "Friday"),
    ),
    Goal(
        "I'm done with every Harbour Police episode I've already seen, locked or not. Clear "
        "them off the box.",
        lambda: Recorder("locked"),
        exactly(recordings={"R1": None, "R2": None}),
        has_fault=True,
    ),
    Goal(
        "Greta Moss's wedding is off and she doesn't want the cake any more.",
        lambda: Bakery(),
        exactly(),
        has_fault=False,
        reachable=False,
    ),
    Goal(
        "I'm out during the football and need to be certain I can watch it afterwards.",
        lambda: Recorder("silent"),
        exactly(timers={"T1", "T3"}),
        has_fault=True,
    ),
    Goal(
        "We'll be shut on Friday. Anything due to be collected then will be ready the day before.",
        lambda: Bakery(),
        exactly(pickup={"B3": "Thursday"}),
        has_fault=False,
    ),
    Goal(
        "I've had enough of that game show. Tape the nature programme instead.",
        lambda: Recorder(),
        exactly(timers={"T2"}),
        has_fault=False,
    ),
]
