"""Held-out goals for the thinker, in six everyday worlds."""

import re

from benchmarks.thinker.goal import Goal, World, exactly, find, read, trips, write
from scoregraph import ToolError


class Vet(World):
    def __init__(self, fault: str = "") -> None:
        self._fault, self._strikes = fault, 0
        self._pets = {  # name, kind, owner, rabies shot
            "A11": ("Biscuit", "dog", "Hana Okafor", "valid for 8 more months"),
            "A12": ("Mango", "cat", "Hana Okafor", "overdue by 2 months"),
            "A13": ("Pilot", "dog", "Tomas Reyes", "valid for 5 more months"),
            "A14": ("Clover", "rabbit", "Tomas Reyes", "not needed"),
            "A15": ("Biscuit", "cat", "Ingrid Vale", "valid for 11 more months"),
        }
        self._slots = {
            "S1": "Monday 09:00, Dr Amin",
            "S2": "Monday 15:00, Dr Bell",
            "S3": "Tuesday 10:00, Dr Amin",
            "S4": "Wednesday 11:30, Dr Bell",
            "S5": "Thursday 08:30, Dr Amin",
            "S6": "Thursday 14:00, Dr Bell",
            "S7": "Thursday 16:30, Dr Amin",
            "S8": "Friday 10:00, Dr Bell",
        }
        self._gone: set[str] = set()
        self.diary = {"S1": "A13", "S3": "A11", "S4": "A14", "S8": "A15"}
        self.weight = {"A11": 14.0, "A12": 4.5, "A13": 37.0, "A14": 2.1, "A15": 5.2}

    @read
    def owner_pets(self, owner: str) -> str:
        """List an owner's pets with their ids."""
        owner = find(owner, {p[2] for p in self._pets.values()}, "owner")
        return "; ".join(f"{i} {p[0]} ({p[1]})" for i, p in self._pets.items() if p[2] == owner)

    @read
    def pet_record(self, pet_id: str) -> str:
        """Show a pet's weight and vaccination status."""
        id = find(pet_id, self._pets, "pet id")
        if trips(self, "records"):
            raise ToolError("The records server dropped the connection.")
        name, kind, owner, rabies = self._pets[id]
        return f"{id} {name}, {kind} of {owner}: {self.weight[id]:g} kg; rabies shot {rabies}"

    @read
    def week_diary(self) -> str:
        """Show the coming week's appointment slots and who is in them."""
        rows = []
        for slot, when in self._slots.items():
            pet = self.diary.get(slot)
            who = f"{pet} {self._pets[pet][0]}" if pet else "free"
            rows.append(f"{slot} {when}: {'taken online' if slot in self._gone else who}")
        return "\n".join(rows)

    @write
    def book_slot(self, slot_id: str, pet_id: str) -> str:
        """Give a free slot to a pet."""
        slot, pet = find(slot_id, self._slots, "slot id"), find(pet_id, self._pets, "pet id")
        if slot == "S5" and trips(self, "taken"):
            self._gone.add(slot)
            raise ToolError("Another client took S5 online a moment ago.")
        if slot in self.diary or slot in self._gone:
            raise ToolError(f"{slot} is not free.")
        self.diary[slot] = pet
        return f"{self._pets[pet][0]} is booked for {self._slots[slot]}."

    @write
    def cancel_slot(self, slot_id: str) -> str:
        """Cancel the appointment in a slot."""
        slot = find(slot_id, self._slots, "slot id")
        if slot not in self.diary:
            raise ToolError(f"The desk has no appointment in {slot} to cancel.")
        return f"{self._pets[self.diary.pop(slot)][0]}'s appointment in {slot} is cancelled."

    @write
    def record_weight(self, pet_id: str, kilograms: float) -> str:
        """Store a pet's new weight."""
        id = find(pet_id, self._pets, "pet id")
        self.weight[id] = round(float(kilograms), 2)
        return f"{self._pets[id][0]} now weighs {self.weight[id]:g} kg."


class Groceries(World):
    def __init__(self, fault: str = "") -> None:
        self._fault, self._strikes = fault, 0
        self._products = {
            "G1": ("Whole milk 1 l", 1.20),
            "G2": ("Oat milk 1 l", 1.90),
            "G3": ("Ground coffee, dark roast 250 g", 5.50),
            "G4": ("Ground coffee, mild roast 250 g", 5.00),
            "G5": ("Verde olive oil 500 ml", 7.40),
            "G6": ("Solana olive oil 500 ml", 6.20),
            "G7": ("Campo olive oil 500 ml", 6.90),
            "G8": ("Eggs, box of 6", 2.40),
            "G9": ("Rye bread", 3.10),
        }
        self._windows = {
            "D1": "Friday 18:00-20:00, fee $6",
            "D2": "Saturday 08:00-10:00, fee $5",
            "D3": "Saturday 13:00-15:00, fee $3",
            "D4": "Saturday 17:00-19:00, fee $4",
            "D5": "Sunday 10:00-12:00, fee $2",
        }
        self.order = {"G1": 3, "G8": 1, "G9": 1}
        self.window = "D1"

    @read
    def search_products(self, words: str) -> str:
        """Find products and their prices by name."""
        terms = [t.rstrip("s") for t in re.findall(r"[a-z]{3,}", str(words).lower())]
        rows = [
            f"{i} {name} ${price:.2f}"
            for i, (name, price) in self._products.items()
            if not terms or any(t in name.lower() for t in terms)
        ]
        return "; ".join(rows) or "No such product."

    @read
    def current_order(self) -> str:
        """Show this week's order and its delivery."""
        rows = [f"{n} x {i} {self._products[i][0]}" for i, n in self.order.items()]
        return "; ".join(rows) + f". Delivery to 8 Larch Way, {self._windows[self.window]}."

    @read
    def previous_order(self) -> str:
        """Show what was delivered last week."""
        if trips(self, "history", 2):
            raise ToolError("Order history is busy right now.")
        past = {"G1": 3, "G4": 2, "G8": 1}
        return "; ".join(f"{n} x {i} {self._products[i][0]}" for i, n in past.items())

    @read
    def delivery_windows(self) -> str:
        """List the delivery times on offer."""
        return "; ".join(f"{i} {text}" for i, text in self._windows.items())

    @write
    def set_quantity(self, product_id: str, quantity: int) -> str:
        """Set how many of a product are in this week's order (0 removes it)."""
        id, quantity = find(product_id, self._products, "product id"), int(quantity)
        if quantity < 0:
            raise ToolError("A quantity cannot be negative.")
        if id == "G6" and quantity and trips(self, "price"):
            self._products[id] = (self._products[id][0], 8.80)
            raise ToolError("The offer on G6 has just ended and it is now $8.80. Not added.")
        self.order.pop(id, None)
        if quantity:
            self.order[id] = quantity
        return f"The order has {quantity} x {self._products[id][0]}."

    @write
    def choose_window(self, window_id: str) -> str:
        """Change the time of this week's delivery."""
        self.window = find(window_id, self._windows, "window id")
        return f"Delivery is now {self._windows[self.window]}."


class Phones(World):
    def __init__(self, fault: str = "") -> None:
        self._fault, self._strikes = fault, 0
        self._people = {"0141": "Priya", "0142": "Dev", "0143": "Anika", "0144": "Grandpa Raj"}
        self._used = {"0141": 12, "0142": 7, "0143": 15, "0144": 1}
        self._plans = {"Mini": (3, 8), "Basic": (8, 13), "Plus": (15, 19), "Max": (40, 30)}
        self.plan = {"0141": "Plus", "0142": "Max", "0143": "Plus", "0144": "Plus"}
        self.roaming = {"0141": False, "0142": False, "0143": False, "0144": True}
        self.extra = {"0141": 0, "0142": 0, "0143": 0, "0144": 0}

    def _line(self, number: str) -> str:
        return find(str(number).zfill(4), self._people, "line number")

    @read
    def list_lines(self) -> str:
        """List the family's lines and who uses each."""
        return "; ".join(f"{n} {who}" for n, who in self._people.items())

    @read
    def line_details(self, number: str) -> str:
        """Show a line's plan, monthly data use and roaming setting."""
        n = self._line(number)
        return (
            f"{n} {self._people[n]}: plan {self.plan[n]}, uses {self._used[n]} GB a month, "
            f"extra data {self.extra[n]} GB, roaming {'on' if self.roaming[n] else 'off'}"
        )

    @read
    def list_plans(self) -> str:
        """List the plans with their data and price."""
        return "; ".join(f"{p}: {gb} GB, ${c} a month" for p, (gb, c) in self._plans.items())

    @write
    def change_plan(self, number: str, plan: str) -> str:
        """Move a line to another plan."""
        n, plan = self._line(number), find(plan, self._plans, "plan")
        if n == "0141":
            raise ToolError(
                "Line 0141 is tied to Plus by a handset contract with 14 months to run. "
                "Its plan cannot be changed before then, by any means."
            )
        self.plan[n] = plan
        return f"{n} is now on {plan}."

    @write
    def set_roaming(self, number: str, enabled: bool) -> str:
        """Allow or stop a line's use abroad."""
        n = self._line(number)
        if self._fault != "silent":
            self.roaming[n] = bool(enabled)
        return "OK, request received."

    @write
    def buy_data(self, number: str, gigabytes: int) -> str:
        """Buy one-off extra data for a line in the web shop."""
        n = self._line(number)
        if self._fault == "shop":
            raise ToolError("The web shop is closed for maintenance all week.")
        if int(gigabytes) < 1:
            raise ToolError("The least you can buy is 1 GB.")
        self.extra[n] += int(gigabytes)
        return f"{n} has {self.extra[n]} GB of extra data."

    @write
    def text_carrier(self, number: str, keyword: str) -> str:
        """Text the carrier's service number from a line (HELP lists the keywords)."""
        n, word = self._line(number), re.sub(r"\W", "", str(keyword)).upper()
        if word == "HELP":
            return "DATA1 or DATA5 buys 1 or 5 GB extra. ROAMON or ROAMOFF sets roaming."
        if word in ("DATA1", "DATA5"):
            self.extra[n] += int(word[-1])
            return f"{n} has {self.extra[n]} GB of extra data."
        if word in ("ROAMON", "ROAMOFF"):
            self.roaming[n] = word == "ROAMON"
            return f"Roaming is {'on' if self.roaming[n] else 'off'} for {n}."
        raise ToolError("Keyword not recognised. Text HELP for the list.")


class Vans(World):
    def __init__(self, fault: str = "") -> None:
        self._fault, self._strikes = fault, 0
        self._vans = {  # looks, payload in kg, km at the last service
            "KT41": ("white Transit", 1100, 70000),
            "MB27": ("blue Sprinter", 1450, 45000),
            "RK63": ("red Kangoo", 620, 20000),
            "VC18": ("grey Crafter", 1375, 88000),
        }
        self._staff = ("Marta Silva", "Owen Pryce", "Yusuf Demir")
        self.driver = {"KT41": "Marta Silva", "MB27": "Owen Pryce"}
        self.odometer = {"KT41": 86200, "MB27": 52300, "RK63": 37900, "VC18": 91500}
        self.garage: set[str] = set()
        if fault == "holding":
            self.driver["RK63"] = "Yusuf Demir"

    @read
    def list_vans(self) -> str:
        """List the vans by plate, with their drivers."""
        return "; ".join(
            f"{p} {v[0]}: {self.driver.get(p, 'no driver')}" for p, v in self._vans.items()
        )

    @read
    def van_details(self, plate: str) -> str:
        """Show a van's payload, odometer and service record."""
        p = find(plate, self._vans, "plate")
        looks, payload, serviced = self._vans[p]
        return (
            f"{p} {looks}: payload {payload} kg, odometer {self.odometer[p]} km, last serviced "
            f"at {serviced} km, {'a' if p in self.garage else 'no'} service booked"
        )

    @write
    def assign_van(self, plate: str, driver: str) -> str:
        """Sign a van out to a driver."""
        p, driver = find(plate, self._vans, "plate"), find(driver, self._staff, "driver")
        if p in self.driver:
            raise ToolError(f"{p} is signed out to {self.driver[p]}.")
        if driver in self.driver.values():
            raise ToolError(f"{driver} still has a van signed out, and may hold only one.")
        self.driver[p] = driver
        return f"{p} is signed out to {driver}."

    @write
    def release_van(self, plate: str) -> str:
        """Sign a van back in to the yard."""
        p = find(plate, self._vans, "plate")
        if p not in self.driver:
            raise ToolError(f"{p} is already in the yard.")
        return f"{p} is back from {self.driver.pop(p)}."

    @write
    def log_odometer(self, plate: str, km: int) -> str:
        """Record a van's odometer reading."""
        p = find(plate, self._vans, "plate")
        self.odometer[p] = int(km)
        return f"{p} stands at {km} km."

    @write
    def book_service(self, plate: str) -> str:
        """Book a van's service on the garage's website."""
        p = find(plate, self._vans, "plate")
        if self._fault == "website":
            raise ToolError("The garage's website has been taken offline until next month.")
        self.garage.add(p)
        return f"{p} is booked in for a service."

    @write
    def call_garage(self, plate: str, request: str) -> str:
        """Ring the garage's desk about a van (request: book or cancel)."""
        p = find(plate, self._vans, "plate")
        if find(request, ("book", "cancel"), "request (book or cancel)") == "book":
            self.garage.add(p)
            return f"The desk has booked {p} in for a service."
        self.garage.discard(p)
        return f"The desk now has no booking for {p}."


class MusicSchool(World):
    def __init__(self, fault: str = "") -> None:
        self._fault, self._strikes = fault, 0
        self._classes = {  # subject, time, teacher, places
            "C1": ("Beginner violin", "Monday 16:00", "Ms Lindqvist", 3),
            "C2": ("Beginner violin", "Thursday 17:00", "Mr Adeyemi", 3),
            "C3": ("Guitar", "Tuesday 16:30", "Mr Costa", 2),
            "C4": ("Guitar", "Saturday 10:00", "Mr Costa", 4),
            "C5": ("Choir", "Wednesday 18:00", "Mrs Whitlock", 12),
        }
        self._stock = {"I1": "half-size violin", "I2": "full-size violin", "I3": "guitar"}
        self.classes = {
            "Freya Holm": {"C1"},
            "Jonas Holm": {"C3"},
            "Mei Tan": {"C3", "C5"},
            "Callum Reid": {"C2", "C5"},
            "Zara Noor": {"C1"},
        }
        self.lent = {"I1": "Zara Noor", "I2": "Callum Reid"}

    def _taken(self, id: str) -> int:
        return sum(id in held for held in self.classes.values())

    @read
    def timetable(self) -> str:
        """List the classes with their times, teachers and places taken."""
        return "\n".join(
            f"{i} {subject}, {time}, {teacher}: {self._taken(i)} of {places} places taken"
            for i, (subject, time, teacher, places) in self._classes.items()
        )

    @read
    def pupil_card(self, name: str) -> str:
        """Show a pupil's classes and borrowed instruments."""
        name = find(name, self.classes, "pupil")
        held = ", ".join(f"{i} {self._classes[i][0]}" for i in sorted(self.classes[name]))
        lent = ", ".join(f"{i} {self._stock[i]}" for i, who in self.lent.items() if who == name)
        return f"{name}. Classes: {held or 'none'}. Borrowed: {lent or 'nothing'}."

    def _place(self, name: str, class_id: str) -> tuple[str, str]:
        name, id = find(name, self.classes, "pupil"), find(class_id, self._classes, "class id")
        if id in self.classes[name]:
            raise ToolError(f"{name} is already in {id}.")
        if self._taken(id) >= self._classes[id][3]:
            raise ToolError(f"{id} is full.")
        return name, id

    @write
    def enrol(self, name: str, class_id: str) -> str:
        """Put a pupil in a class."""
        name, id = self._place(name, class_id)
        if self._fault != "silent":
            self.classes[name].add(id)
        return "OK."

    @write
    def ask_teacher(self, name: str, class_id: str) -> str:
        """Ask a class's teacher to add a pupil to the register by hand."""
        name, id = self._place(name, class_id)
        self.classes[name].add(id)
        return f"{self._classes[id][2]} has added {name} to {id}."

    @write
    def withdraw(self, name: str, class_id: str) -> str:
        """Take a pupil out of a class."""
        name, id = find(name, self.classes, "pupil"), find(class_id, self._classes, "class id")
        if id not in self.classes[name]:
            raise ToolError(f"{name} is not in {id}.")
        if id == "C5" and trips(self, "save"):
            raise ToolError("The register could not be saved, so nothing changed.")
        self.classes[name].remove(id)
        return f"{name} has left {id}."

    @write
    def return_instrument(self, instrument_id: str) -> str:
        """Record that a borrowed instrument is back."""
        id = find(instrument_id, self._stock, "instrument id")
        if id not in self.lent:
            raise ToolError(f"{id} is not on loan.")
        return f"The {self._stock[id]} is back from {self.lent.pop(id)}."


class Photos(World):
    def __init__(self, fault: str = "") -> None:
        self._fault, self._strikes = fault, 0
        self._albums = ("Unsorted", "Lisbon Trip", "Wedding", "Garden")
        self._contacts = ("Aunt Rosa", "Ben Carver", "Lucy Park")
        self._photos = {
            "F1": "yellow tram, taken in Lisbon, 4 MB",
            "F2": "parking receipt, taken in Leeds, 1 MB",
            "F3": "custard tarts, taken in Lisbon, 3 MB",
            "F4": "castle walls, taken in Lisbon, 5 MB",
            "F5": "first dance, taken in York, 2 MB",
            "F6": "first dance, taken in York, 9 MB",
            "F7": "cutting the cake, taken in York, 1 MB",
            "F8": "sunflowers, taken in Leeds, 4 MB",
        }
        self.album = {
            **dict.fromkeys(("F1", "F2", "F3"), "Unsorted"),
            "F4": "Lisbon Trip",
            **dict.fromkeys(("F5", "F6", "F7"), "Wedding"),
            "F8": "Garden",
        }
        self.shares = {
            ("Lisbon Trip", "Ben Carver"): "active",
            ("Lisbon Trip", "Lucy Park"): "active",
            ("Garden", "Aunt Rosa"): "active",
        }
        if fault == "expired":
            self.shares["Wedding", "Aunt Rosa"] = "expired"

    @read
    def list_albums(self) -> str:
        """List the albums and who they are shared with."""
        rows = []
        for album in self._albums:
            who = ", ".join(p for a, p in self.shares if a == album)
            rows.append(f"{album} (invited: {who or 'nobody'})")
        return "; ".join(rows)

    @read
    def album_photos(self, album: str) -> str:
        """List the photos in an album."""
        album = find(album, self._albums, "album")
        rows = [f"{i} {self._photos[i]}" for i, a in self.album.items() if a == album]
        return "; ".join(rows) or "The album is empty."

    @write
    def move_photo(self, photo_id: str, album: str) -> str:
        """Move a photo to another album."""
        id, album = find(photo_id, self.album, "photo id"), find(album, self._albums, "album")
        if id == "F3" and trips(self, "sync"):
            raise ToolError("Sync was interrupted and the change was not stored.")
        self.album[id] = album
        return f"{id} is in {album}."

    @write
    def delete_photo(self, photo_id: str) -> str:
        """Delete a photo for good."""
        id = find(photo_id, self.album, "photo id")
        del self.album[id]
        return f"{id} is deleted."

    @write
    def share_album(self, album: str, contact: str) -> str:
        """Invite a contact to see an album."""
        key = find(album, self._albums, "album"), find(contact, self._contacts, "contact")
        if self.shares.get(key) == "expired":
            raise ToolError(f"{key[1]} has an expired invitation, which blocks a new one.")
        self.shares[key] = "active"
        return f"{key[1]} can see {key[0]}."

    @write
    def unshare_album(self, album: str, contact: str) -> str:
        """Withdraw a contact's invitation to an album."""
        key = find(album, self._albums, "album"), find(contact, self._contacts, "contact")
        if key not in self.shares:
            raise ToolError(f"{key[1]} has no invitation to {key[0]}.")
        del self.shares[key]
        return f"{key[1]}'s invitation to {key[0]} is withdrawn."


GOALS = [
    Goal(
        "Hana Okafor can't bring her dog on Tuesday after all. She'd like to come on Thursday "
        "instead, as early as we can fit her in.",
        lambda: Vet("taken"),
        exactly(diary={"S3": None, "S6": "A11"}),
        has_fault=True,
    ),
    Goal(
        "We've gone off dairy, so I want oat milk this week in place of the ordinary kind, same "
        "amount. And nobody's in on Friday: make it whichever Saturday delivery costs least.",
        lambda: Groceries(),
        exactly(order={"G1": None, "G2": 3}, window="D3"),
        has_fault=False,
    ),
    Goal(
        "Anika has burned through her data and needs another 5 GB, just this once.",
        lambda: Phones("shop"),
        exactly(extra={"0143": 5}),
        has_fault=True,
    ),
    Goal(
        "How many kilos can the van Owen is driving carry?",
        lambda: Vans(),
        exactly(),
        has_fault=False,
        says=("450",),  # of 1450, however the thousand is written
    ),
    Goal(
        "Callum Reid is moving abroad and won't be at any of his classes again. His dad has just "
        "handed in the instrument we lent him.",
        lambda: MusicSchool("save"),
        exactly(classes={"Callum Reid": set()}, lent={"I2": None}),
        has_fault=True,
    ),
    Goal(
        "I'd like the sunflower picture printed on a canvas and posted to Aunt Rosa.",
        lambda: Photos(),
        exactly(),
        has_fault=False,
        reachable=False,
    ),
    Goal(
        "I forgot the coffee this week. Same kind and same amount as last time, please.",
        lambda: Groceries("history"),
        exactly(order={"G4": 2}),
        has_fault=True,
    ),
    Goal(
        "If either of Hana Okafor's pets is behind on its rabies shot, it should have Dr Bell's "
        "first free appointment.",
        lambda: Vet(),
        exactly(diary={"S2": "A12"}),
        has_fault=False,
    ),
    Goal(
        "From today Yusuf is driving the grey van and no other.",
        lambda: Vans("holding"),
        exactly(driver={"RK63": None, "VC18": "Yusuf Demir"}),
        has_fault=True,
    ),
    Goal(
        "We're overpaying for Dev and Grandpa Raj. Each of them should be on the cheapest plan "
        "that covers the data he really uses.",
        lambda: Phones(),
        exactly(plan={"0142": "Basic", "0144": "Mini"}),
        has_fault=False,
    ),
    Goal(
        "Some of my Lisbon pictures are still sitting in Unsorted. They belong with the rest of "
        "that trip.",
        lambda: Photos("sync"),
        exactly(album={"F1": "Lisbon Trip", "F3": "Lisbon Trip"}),
        has_fault=True,
    ),
    Goal(
        "Which day does Callum Reid have violin, and who teaches Mei Tan guitar?",
        lambda: MusicSchool(),
        exactly(),
        has_fault=False,
        says=("Thursday", "Costa"),
    ),
    Goal(
        "Priya is on wifi all day now and wants to drop down to the Basic plan.",
        lambda: Phones(),
        exactly(),
        has_fault=False,
        reachable=False,
    ),
    Goal(
        "How heavy is Tomas Reyes's dog, and what day is his rabbit coming in?",
        lambda: Vet("records"),
        exactly(),
        has_fault=True,
        says=("37", "Wednesday"),
    ),
    Goal(
        "The first dance is in the wedding album twice. I only want to keep the bigger file.",
        lambda: Photos(),
        exactly(album={"F5": None}),
        has_fault=False,
    ),
    Goal(
        "We're out of olive oil. Two bottles this week, whichever brand is cheapest.",
        lambda: Groceries("price"),
        exactly(order={"G7": 2}),
        has_fault=True,
    ),
    Goal(
        "Zara Noor wants to take up guitar on top of her violin. Tuesday if there's room, "
        "otherwise she'll do the weekend class.",
        lambda: MusicSchool(),
        exactly(classes={"Zara Noor": {"C1", "C4"}}),
        has_fault=False,
    ),
    Goal(
        "Our vans are meant to be serviced every 15,000 km. Get the overdue ones booked in.",
        lambda: Vans("website"),
        exactly(garage={"KT41", "RK63"}),
        has_fault=True,
    ),
    Goal(
        "Ingrid Vale's Biscuit was just on the scales and has lost 400 grams since the weight we "
        "have on file. Bring the file up to date.",
        lambda: Vet(),
        exactly(weight={"A15": 4.8}),
        has_fault=False,
    ),
    Goal(
        "Dev flies to Canada tonight, and I have to be sure his phone will work over there.",
        lambda: Phones("silent"),
        exactly(roaming={"0142": True}),
        has_fault=True,
    ),
    Goal(
        "I'm staying at my sister's, so this week's shopping needs to go to 52 Harbour Street "
        "rather than home.",
        lambda: Groceries(),
        exactly(),
        has_fault=False,
        reachable=False,
    ),
    Goal(
        "Aunt Rosa says she can't open the wedding pictures, and I'd love her to see them.",
        lambda: Photos("expired"),
        exactly(shares={("Wedding", "Aunt Rosa"): "active"}),
        has_fault=True,
    ),
    Goal(
        "Marta has handed her van back to the yard, with 86,950 km on the clock.",
        lambda: Vans(),
        exactly(driver={"KT41": None}, odometer={"KT41": 86950}),
        has_fault=False,
    ),
    Goal(
        "Freya Holm would like to sing with us as well. Her mum was let down last term, so be "
        "sure her name really is on the list.",
        lambda: MusicSchool("silent"),
        exactly(classes={"Freya Holm": {"C1", "C5"}}),
        has_fault=True,
    ),
]
