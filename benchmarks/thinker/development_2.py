"""Development goals for the thinker, in four more worlds."""

from collections.abc import Iterable

from benchmarks.thinker.goal import Goal, World, read, write
from scoregraph import ToolError


def pick(name: str, known: Iterable[str], what: str) -> str:
    """Return the one known name that is meant, whatever its case."""
    names = list(known)
    wanted = str(name).strip().lower()
    found = [n for n in names if n.lower() == wanted]
    if not found and len(wanted) > 2:
        found = [n for n in names if wanted in n.lower() or n.lower() in wanted]
    if len(found) != 1:
        raise ToolError(f"Unknown {what}: {name!r}.")
    return found[0]


def only(world: World, **changes: object) -> bool:
    """Tell whether the world differs from a fresh one by just these changes."""
    fresh = vars(type(world)())
    for key, start in fresh.items():
        if key.startswith("_"):
            continue
        wanted = changes.get(key, start)
        if isinstance(start, dict) and isinstance(wanted, dict):
            wanted = {k: v for k, v in {**start, **wanted}.items() if v is not None}
        if getattr(world, key) != wanted:
            return False
    return True


class Hotel(World):
    def __init__(self, fault: str = "") -> None:
        self._fault = fault
        self._rooms = {
            "101": "ground floor, shower",
            "102": "ground floor, shower",
            "201": "upstairs, street side, shower",
            "202": "upstairs, bathtub",
            "301": "upstairs, sea view, shower",
            "302": "upstairs, shower",
        }
        self._charges = {
            "C1": ("Ivo Petrov", "Killer Chili dinner $18"),
            "C2": ("Ivo Petrov", "minibar $12"),
            "C3": ("Hana Sato", "parking $15"),
            "C4": ("Hana Sato", "laundry $9"),
        }
        self._dirty = {"202"} if fault == "dirty" else set()
        self.room = {"Ivo Petrov": "201", "Hana Sato": "101", "Ruth Adler": "302"}
        self.billed = {"C1": True, "C2": True, "C3": True, "C4": True}
        self.nights = {"Ivo Petrov": 2, "Hana Sato": 3, "Ruth Adler": 4}

    @read
    def find_guest(self, name: str) -> str:
        """Show a guest's room, length of stay and extra charges."""
        name = pick(name, self.room, "guest")
        rows = [f"{i} {t}" for i, (g, t) in self._charges.items() if g == name and self.billed[i]]
        extras = "; ".join(rows) or "none"
        return f"{name}: room {self.room[name]}, {self.nights[name]} nights. Extras: {extras}"

    @read
    def free_rooms(self) -> str:
        """List the vacant rooms and their features."""
        return "; ".join(f"{r}: {t}" for r, t in self._rooms.items() if r not in self.room.values())

    @write
    def move_guest(self, name: str, room: str) -> str:
        """Put a guest in another room."""
        name, room = pick(name, self.room, "guest"), pick(room, self._rooms, "room")
        if room in self.room.values():
            raise ToolError(f"Room {room} is occupied.")
        if room in self._dirty:
            raise ToolError(f"Room {room} has not been made up since the last guest left.")
        self.room[name] = room
        return f"{name} is now in room {room}."

    @write
    def clean_room(self, room: str) -> str:
        """Have housekeeping prepare a room right away."""
        room = pick(room, self._rooms, "room")
        self._dirty.discard(room)
        return f"Room {room} is ready."

    @write
    def remove_charge(self, charge_id: str) -> str:
        """Take an extra charge off a bill."""
        id = pick(charge_id, self.billed, "charge id")
        if self._fault == "till":
            self._fault = ""
            raise ToolError("Connection to the till was reset.")
        if self._fault == "reposted" and id == "C4":
            self._fault = ""
            self._charges["C9"] = self._charges.pop("C4")
            self.billed["C9"] = self.billed.pop("C4")
            raise ToolError("C4 no longer exists: the night audit reposted it under a new id.")
        self.billed[id] = False
        return f"{id} removed."

    @write
    def set_stay(self, name: str, nights: int) -> str:
        """Set the total number of nights of a guest's stay."""
        name = pick(name, self.room, "guest")
        if nights < 1:
            raise ToolError("A stay is at least one night.")
        self.nights[name] = nights
        return f"{name} stays {nights} nights. No errors or conflicts."


class Florist(World):
    def __init__(self, fault: str = "") -> None:
        self._fault = fault
        self._target = {"roses": 60, "tulips": 40, "bleeding hearts": 20, "lilies": 30}
        self._shelf = {"roses": 24, "tulips": 40, "bleeding hearts": 5, "lilies": 32}
        self.ordered = {"roses": 0, "tulips": 0, "bleeding hearts": 0, "lilies": 0}
        self.price = {"roses": 4, "tulips": 2, "bleeding hearts": 7, "lilies": 6}

    @read
    def stock_levels(self) -> str:
        """Show each flower's stems in stock, stems on order and target level."""
        return "; ".join(
            f"{f}: {n} in, {self.ordered[f]} ordered, target {self._target[f]}"
            for f, n in self._shelf.items()
        )

    @read
    def price_list(self) -> str:
        """Show what the till charges for one stem of each flower."""
        return "; ".join(f"{f} ${n}" for f, n in self.price.items())

    def _order(self, flower: str, stems: int) -> str:
        flower = pick(flower, self.ordered, "flower")
        if stems < 1:
            raise ToolError("Order at least one stem.")
        self.ordered[flower] += stems
        return f"Ordered {stems} {flower}."

    @write
    def order_online(self, flower: str, stems: int) -> str:
        """Order stems through the grower's website."""
        if self._fault == "site":
            raise ToolError("503: the grower's website is closed for maintenance this week.")
        return self._order(flower, stems)

    @write
    def order_by_phone(self, flower: str, stems: int) -> str:
        """Order stems through the grower's phone line."""
        return self._order(flower, stems)

    @write
    def set_price(self, flower: str, dollars: int) -> str:
        """Change the price of a stem from the back office."""
        flower = pick(flower, self.price, "flower")
        if self._fault != "silent":
            self.price[flower] = dollars
        return "Price saved."

    @write
    def key_in_at_till(self, flower: str, dollars: int) -> str:
        """Enter the price of a stem directly at the till."""
        flower = pick(flower, self.price, "flower")
        self.price[flower] = dollars
        return f"The till charges ${dollars} for {flower}."


class Clubs(World):
    def __init__(self, fault: str = "") -> None:
        self._fault = fault
        self._days = {
            "chess": "Monday",
            "drama": "Tuesday",
            "judo": "Wednesday",
            "swimming": "Thursday",
            "disaster science": "Friday",
        }
        self._signed = {"Mina", "Theo"} if fault == "consent" else {"Mina", "Theo", "Jude"}
        self.clubs = {"Mina": {"chess", "judo"}, "Theo": {"drama"}, "Jude": {"chess"}}

    @read
    def timetable(self) -> str:
        """List the after-school clubs and their days."""
        if self._fault == "slow":
            self._fault = ""
            raise ToolError("Too many requests just now.")
        return "; ".join(f"{c}: {d}" for c, d in self._days.items())

    @read
    def child_clubs(self, child: str) -> str:
        """Show which clubs a child is on the register for."""
        child = pick(child, self.clubs, "child")
        return f"{child}: " + (", ".join(sorted(self.clubs[child])) or "no clubs")

    @write
    def join_club(self, child: str, club: str) -> str:
        """Sign a child up for a club."""
        child, club = pick(child, self.clubs, "child"), pick(club, self._days, "club")
        if child not in self._signed:
            raise ToolError(f"The school has no parental permission for {child} this term.")
        self.clubs[child].add(club)
        return f"{child} has joined {club}."

    @write
    def leave_club(self, child: str, club: str) -> str:
        """Take a child out of a club in the parents' app."""
        child, club = pick(child, self.clubs, "child"), pick(club, self._days, "club")
        if club not in self.clubs[child]:
            raise ToolError(f"{child} is not in {club}.")
        if self._fault != "silent":
            self.clubs[child].remove(club)
        return "Request accepted."

    @write
    def office_withdrawal(self, child: str, club: str) -> str:
        """Have the school office strike a child off a club's register."""
        child, club = pick(child, self.clubs, "child"), pick(club, self._days, "club")
        if club not in self.clubs[child]:
            raise ToolError(f"{child} is not in {club}.")
        self.clubs[child].remove(club)
        return f"{child} is off the {club} register."

    @write
    def give_consent(self, child: str) -> str:
        """Submit this term's parental consent form for a child."""
        child = pick(child, self.clubs, "child")
        self._signed.add(child)
        return f"Consent for {child} is on file."


class Lettings(World):
    def __init__(self, fault: str = "") -> None:
        self._fault = fault
        self._jobs = {
            "J1": "Mr Osei, burst tap",
            "J2": "Ms Varga, dead sockets",
            "J3": "Ms Varga, sticking door",
            "J4": "Dr Bloom, failed boiler",
        }
        self._trades = {
            "Kofi": "plumber",
            "Wanda": "plumber",
            "Elias": "electrician",
            "Bruna": "carpenter",
            "Stig": "heating engineer",
        }
        self._away = ""
        self._visible = fault != "portal"
        self.worker = {"J1": "nobody", "J2": "nobody", "J3": "nobody", "J4": "Stig"}
        self.state = {"J1": "open", "J2": "open", "J3": "open", "J4": "open"}

    def _list(self) -> str:
        rows = [f"{j} {t} ({self.worker[j]})" for j, t in self._jobs.items()]
        return "; ".join(r for r in rows if self.state[r[:2]] == "open") or "No open repairs."

    @read
    def open_repairs(self) -> str:
        """List the open repair jobs, with tenant and who is assigned."""
        if not self._visible:
            raise ToolError("The repairs board is offline for the rest of the day.")
        return self._list()

    @read
    def tenant_history(self, name: str) -> str:
        """List the repair jobs that one tenant has reported."""
        name = pick(name, ("Mr Osei", "Ms Varga", "Dr Bloom"), "tenant")
        return "; ".join(
            f"{j} {t}, {self.state[j]}, assigned to {self.worker[j]}"
            for j, t in self._jobs.items()
            if t.startswith(name)
        )

    @read
    def contractors(self) -> str:
        """List the contractors and their trades."""
        return "; ".join(f"{n}: {t}" for n, t in self._trades.items())

    @write
    def assign_job(self, job_id: str, contractor: str) -> str:
        """Give a repair job to a contractor."""
        id, name = pick(job_id, self._jobs, "job id"), pick(contractor, self._trades, "contractor")
        if self._fault == "away" and self._trades[name] == "plumber":
            self._away = self._away or name
            if name == self._away:
                raise ToolError(f"{name} is off sick and is taking no jobs this month.")
        self.worker[id] = name
        return f"{id} is assigned to {name}."

    @write
    def close_job(self, job_id: str) -> str:
        """Close a repair job that is finished or no longer wanted."""
        id = pick(job_id, self._jobs, "job id")
        if self._fault == "assigned" and self.worker[id] != "nobody":
            raise ToolError(f"{id} can't be closed while it is in {self.worker[id]}'s diary.")
        self.state[id] = "closed"
        return f"{id} is closed."

    @write
    def unassign_job(self, job_id: str) -> str:
        """Take a repair job away from its contractor."""
        id = pick(job_id, self._jobs, "job id")
        self.worker[id] = "nobody"
        return f"{id} has no contractor now."


GOALS = [
    Goal(
        "Ruth Adler has twisted her ankle and can't manage stairs for the rest of her stay.",
        lambda: Hotel(),
        lambda w: only(w, room={"Ruth Adler": "102"}),
        has_fault=False,
    ),
    Goal(
        "We're low on roses. Get in just enough to bring us up to target.",
        lambda: Florist("site"),
        lambda w: only(w, ordered={"roses": 36}),
        has_fault=True,
    ),
    Goal(
        "Mina has piano on Wednesdays from now on, so she has to give up whatever clashes at "
        "school.",
        lambda: Clubs(),
        lambda w: only(w, clubs={"Mina": {"chess"}}),
        has_fault=False,
    ),
    Goal(
        "Mr Osei is still waiting for someone of the right trade to be put on his problem.",
        lambda: Lettings("away"),
        lambda w: any(only(w, worker={"J1": name}) for name in ("Kofi", "Wanda")),
        has_fault=True,
    ),
    Goal(
        "The lilies aren't shifting, so let's sell them for half of what they are now.",
        lambda: Florist(),
        lambda w: only(w, price={"lilies": 3}),
        has_fault=False,
    ),
    Goal(
        "Ivo Petrov has a bad back and has asked for a room where he can lie in a hot bath.",
        lambda: Hotel("dirty"),
        lambda w: only(w, room={"Ivo Petrov": "202"}),
        has_fault=True,
    ),
    Goal(
        "Ms Varga can't plug anything in. Get the right person onto that; her other complaint "
        "can wait.",
        lambda: Lettings(),
        lambda w: only(w, worker={"J2": "Elias"}),
        has_fault=False,
    ),
    Goal(
        "Theo has had enough of his club. Be sure his name really is off the register, or we'll "
        "be charged.",
        lambda: Clubs("silent"),
        lambda w: only(w, clubs={"Theo": set()}),
        has_fault=True,
    ),
    Goal(
        "Hana Sato is enjoying herself and wants to stay two nights longer than she booked.",
        lambda: Hotel(),
        lambda w: only(w, nights={"Hana Sato": 5}),
        has_fault=False,
    ),
    Goal(
        "Tulips go up by a dollar a stem today. Be sure that is what customers actually get "
        "charged.",
        lambda: Florist("silent"),
        lambda w: only(w, price={"tulips": 3}),
        has_fault=True,
    ),
    Goal(
        "I work late on Fridays now, so Theo needs something to do after school that day.",
        lambda: Clubs(),
        lambda w: only(w, clubs={"Theo": {"drama", "disaster science"}}),
        has_fault=False,
    ),
    Goal(
        "Ms Varga rang to say her door shuts fine now and nobody need come about it.",
        lambda: Lettings("portal"),
        lambda w: only(w, state={"J3": "closed"}),
        has_fault=True,
    ),
    Goal(
        "Whatever is below its target level should be topped up to exactly that level.",
        lambda: Florist(),
        lambda w: only(w, ordered={"roses": 36, "bleeding hearts": 15}),
        has_fault=False,
    ),
    Goal(
        "Ivo Petrov never touched the drinks in his room's fridge, and he shouldn't be paying "
        "for them.",
        lambda: Hotel("till"),
        lambda w: only(w, billed={"C2": False}),
        has_fault=True,
    ),
    Goal(
        "Mr Osei mended the thing himself, so it shouldn't be on our to-do list any more.",
        lambda: Lettings(),
        lambda w: only(w, state={"J1": "closed"}),
        has_fault=False,
    ),
    Goal(
        "My son Jude would love to do the Thursday activity too, and he has my blessing.",
        lambda: Clubs("consent"),
        lambda w: only(w, clubs={"Jude": {"chess", "swimming"}}),
        has_fault=True,
    ),
    Goal(
        "Hana Sato came by train, yet we are billing her as if she had a car here. Sort it out.",
        lambda: Hotel(),
        lambda w: only(w, billed={"C3": False}),
        has_fault=False,
    ),
    Goal(
        "A bride wants 50 tulips on Saturday. Buy in only what we're short of for that.",
        lambda: Florist("site"),
        lambda w: only(w, ordered={"tulips": 10}),
        has_fault=True,
    ),
    Goal(
        "Jude wants to drop what he does now and go wherever Theo goes instead.",
        lambda: Clubs(),
        lambda w: only(w, clubs={"Jude": {"drama"}}),
        has_fault=False,
    ),
    Goal(
        "Dr Bloom's heating came back by itself, so that repair is no longer wanted.",
        lambda: Lettings("assigned"),
        lambda w: only(w, state={"J4": "closed"}, worker={"J4": "nobody"}),
        has_fault=True,
    ),
    Goal(
        "No flower in the shop should cost more than $6 a stem. Bring anything dearer down to "
        "that.",
        lambda: Florist(),
        lambda w: only(w, price={"bleeding hearts": 6}),
        has_fault=False,
    ),
    Goal(
        "We shrank Hana Sato's blouse, so she won't be paying for the wash.",
        lambda: Hotel("reposted"),
        lambda w: only(w, billed={"C4": None, "C9": False}),
        has_fault=True,
    ),
    Goal(
        "The woodwork problem at Ms Varga's needs a suitable tradesperson. Leave the rest for now.",
        lambda: Lettings(),
        lambda w: only(w, worker={"J3": "Bruna"}),
        has_fault=False,
    ),
    Goal(
        "Nobody can collect Mina late on Mondays any more, so she'll have to quit that day's "
        "activity.",
        lambda: Clubs("slow"),
        lambda w: only(w, clubs={"Mina": {"judo"}}),
        has_fault=True,
    ),
]
