"""Development goals for the thinker, in further worlds."""

from collections.abc import Callable
from copy import deepcopy

from benchmarks.thinker.goal import Goal, World, read, write
from scoregraph import ToolError

Row = dict[str, str]
Changes = dict[str, Row]


def _match(name: str, options: list[str], kind: str) -> str:
    """Find an option by its whole name or by words only it has, in any letter case."""
    wanted = name.strip().lower()
    words = set(wanted.replace(".", " ").split())
    found = [option for option in options if option.lower() == wanted]
    found = found or [option for option in options if words <= set(option.lower().split())]
    if not words or len(found) != 1:
        raise ToolError(f"No single {kind} matches '{name}'.")
    return found[0]


class Records(World):
    """A world whose state is rows by id, which remembers how they started."""

    def __init__(self, fault: str, tables: dict[str, dict[str, Row]]) -> None:
        self.fault = fault
        self.tables = tables
        self.rows = {key: row for table in tables.values() for key, row in table.items()}
        self.start = deepcopy(self.rows)

    def key(self, kind: str, name: str) -> str:
        return _match(name, list(self.tables[kind]), kind)

    def row(self, kind: str, name: str) -> Row:
        return self.rows[self.key(kind, name)]

    def line(self, key: str, *fields: str) -> str:
        shown = [f"{k}: {v}" for k, v in self.rows[key].items() if v and k in (fields or [k])]
        return f"{key} - " + ", ".join(shown)

    def listing(self, kind: str, *fields: str) -> str:
        return "\n".join(self.line(key, *fields) for key in self.tables[kind])

    def strikes_once(self, fault: str) -> bool:
        if self.fault != fault:
            return False
        self.fault = ""
        return True

    def changes(self) -> Changes:
        changed = {
            key: {k: v for k, v in row.items() if v != self.start[key].get(k, "")}
            for key, row in self.rows.items()
        }
        return {key: row for key, row in changed.items() if row}


def only(*accepted: Changes) -> Callable[[Records], bool]:
    """Met when the world differs from its start in exactly one of the accepted ways."""
    return lambda world: world.changes() in accepted


class Shop(Records):
    def __init__(self, fault: str = "") -> None:
        orders = [
            ("O-501", "Dana Whitlock", "KET-1", "shipped", "8 Mill Lane, York"),
            ("O-502", "Dana Whitlock", "KET-1", "open", "8 Mill Lane, York"),
            ("O-503", "Omar Haddad", "JUM-21", "open", "3 Quay Street, Hull"),
            ("O-504", "Ines Duarte", "LAM-4", "delivered", "51 Park Row, Leeds"),
            ("O-505", "Ines Duarte", "KET-1", "returned", "51 Park Row, Leeds"),
            ("O-506", "Colin Reeve", "LAM-4", "open", "9 Ash Grove, Derby"),
        ]
        products = {
            "KET-1": {"name": "steel kettle", "stock": "12"},
            "LAM-4": {"name": "desk lamp", "stock": "5"},
            "JUM-21": {"name": "navy jumper, medium", "stock": "7"},
            "JUM-22": {"name": "navy jumper, small", "stock": "2"},
            "JUM-23": {"name": "red jumper, large", "stock": "6"},
            "JUM-24": {"name": "navy jumper, large", "stock": "4"},
        }
        fields = ("customer", "product", "status", "address")
        table = {key: dict(zip(fields, rest, strict=True)) for key, *rest in orders}
        if fault == "label_printed":
            table["O-506"]["label"] = "printed"
        super().__init__(fault, {"order": table, "product": products})

    def _open(self, order_id: str) -> Row:
        order = self.row("order", order_id)
        if order["status"] != "open":
            raise ToolError(f"Order {order_id} is {order['status']} and can't be changed.")
        return order

    @read
    def list_orders(self) -> str:
        """List recent orders with their customer, product, status and address."""
        return "\n".join(
            f"{self.line(key, 'customer', 'status', 'address')}, "
            f"product: {order['product']} ({self.rows[order['product']]['name']})"
            for key, order in self.tables["order"].items()
        )

    @read
    def list_products(self) -> str:
        """List the products with their codes and stock."""
        return self.listing("product")

    @write
    def swap_product(self, order_id: str, product_code: str) -> str:
        """Replace the product on an open order."""
        self._open(order_id)["product"] = self.key("product", product_code)
        return f"Order {order_id} is now for {product_code}."

    @write
    def change_address(self, order_id: str, address: str) -> str:
        """Change where an open order will be delivered."""
        order = self._open(order_id)
        if order.get("label"):
            raise ToolError("The address is locked while the order has a printed shipping label.")
        order["address"] = address.strip()
        return f"Order {order_id} will go to {address}."

    @write
    def void_label(self, order_id: str) -> str:
        """Void an order's shipping label; a new one prints by itself at dispatch."""
        order = self._open(order_id)
        if not order.get("label"):
            return f"Order {order_id} has no label."
        order["label"] = ""
        return f"The label for {order_id} is void."

    @write
    def cancel_order(self, order_id: str) -> str:
        """Cancel an order that hasn't shipped, so that it isn't charged."""
        self._open(order_id)["status"] = "cancelled"
        return f"Order {order_id} is cancelled."

    @write
    def refund_order(self, order_id: str) -> str:
        """Give the customer back what they paid for an order."""
        order = self.row("order", order_id)
        if order["status"] in {"open", "cancelled", "refunded"}:
            raise ToolError(f"Order {order_id} is {order['status']}: there is nothing to refund.")
        if self.strikes_once("gateway_timeout"):
            raise ToolError("The payment gateway timed out. No money was moved.")
        order["status"] = "refunded"
        return f"Order {order_id} is refunded."


def _parcel_redirected(world: Shop) -> bool:
    address = world.rows["O-506"]["address"]
    is_right = all(part in address.lower() for part in ("14 canal road", "stoke"))
    return is_right and world.changes() == {"O-506": {"address": address, "label": ""}}


class Vet(Records):
    def __init__(self, fault: str = "") -> None:
        slots = [
            ("S1", "Tuesday 09:00", "Dr Shah", "P-11"),
            ("S2", "Tuesday 11:00", "Dr Shah", "P-12"),
            ("S3", "Tuesday 09:00", "Dr Moss", ""),
            ("S4", "Tuesday 11:00", "Dr Moss", ""),
            ("S5", "Wednesday 09:30", "Dr Moss", "P-13"),
            ("S6", "Wednesday 10:30", "Dr Moss", ""),
            ("S7", "Wednesday 15:00", "Dr Moss", ""),
            ("S8", "Friday 10:00", "Dr Shah", "P-14"),
            ("S9", "Friday 14:00", "Dr Shah", ""),
        ]
        pets = {
            "P-11": {"name": "Pepper", "animal": "cat", "owner": "Mr Lund"},
            "P-12": {"name": "Otis", "animal": "dog", "owner": "Ms Bright"},
            "P-13": {"name": "Biscuit", "animal": "dog", "owner": "Mrs Adeyemi"},
            "P-14": {"name": "Clover", "animal": "rabbit", "owner": "Mr Novak"},
            "P-15": {"name": "Mango", "animal": "parrot", "owner": "Ms Ferris"},
        }
        table = {key: {"time": time, "vet": vet, "pet": pet} for key, time, vet, pet in slots}
        super().__init__(fault, {"slot": table, "pet": pets})

    def _free(self, slot_id: str) -> Row:
        slot = self.row("slot", slot_id)
        if slot["pet"]:
            raise ToolError(f"Slot {slot_id} is already taken.")
        return slot

    def _booked(self, slot_id: str) -> Row:
        slot = self.row("slot", slot_id)
        if not slot["pet"]:
            raise ToolError(f"Slot {slot_id} has no appointment.")
        return slot

    @read
    def show_diary(self) -> str:
        """Show this week's appointment slots, both booked and free."""
        lines = []
        for key, slot in self.tables["slot"].items():
            pet = self.rows.get(slot["pet"])
            use = f"booked for {pet['name']} (owner {pet['owner']})" if pet else "free"
            lines.append(f"{key} - {slot['time']}, {slot['vet']}, {use}")
        return "\n".join(lines)

    @read
    def list_pets(self) -> str:
        """List the registered pets with their ids and owners."""
        return self.listing("pet")

    @write
    def book_appointment(self, pet_id: str, slot_id: str) -> str:
        """Book a pet into a free slot."""
        if self.strikes_once("renumbered"):
            self.tables["pet"]["P-40"] = self.rows["P-40"] = self.tables["pet"].pop("P-15")
            self.start["P-40"] = self.start.pop("P-15")
            del self.rows["P-15"]
        if "P-40" in self.rows and pet_id.strip().lower() == "p-15":
            raise ToolError("Pet id P-15 is no longer in use: the record was given a new id.")
        pet = self.key("pet", pet_id)
        self._free(slot_id)["pet"] = pet
        return f"{self.rows[pet]['name']} is booked into {slot_id}."

    @write
    def move_appointment(self, from_slot_id: str, to_slot_id: str) -> str:
        """Move an appointment from its slot to a free one."""
        old, new = self._booked(from_slot_id), self._free(to_slot_id)
        new["pet"], old["pet"] = old["pet"], ""
        return f"The appointment is now on {new['time']} with {new['vet']}."

    @write
    def cancel_appointment(self, slot_id: str) -> str:
        """Cancel the appointment in a slot."""
        slot = self._booked(slot_id)
        if not self.strikes_once("lost_cancellation"):
            slot["pet"] = ""
        return f"The appointment in {slot_id} is cancelled."


class Drive(Records):
    PEOPLE = ("Hana Sato", "Leo Marsh", "Greg Olsen", "Ruth Amari")

    def __init__(self, fault: str = "") -> None:
        files = [
            ("F1", "Marketing budget", "Finance", {"Hana Sato": "edit", "Leo Marsh": "view"}),
            ("F2", "Brand guide", "Design", {"Leo Marsh": "edit", "Greg Olsen": "view"}),
            ("F3", "Website mockups", "Design", {"Ruth Amari": "view", "Greg Olsen": "edit"}),
            ("F4", "Price list 2023", "Trash", {"Ruth Amari": "edit"}),
            ("F5", "Price list 2025", "Trash", {"Ruth Amari": "edit"}),
            ("F6", "Signed Norcott contract", "Uploads", {"Hana Sato": "edit"}),
            ("F7", "Signed Bayliss contract", "Legal", {"Hana Sato": "edit"}),
        ]
        table = {key: {"name": name, "folder": at, **who} for key, name, at, who in files}
        super().__init__(fault, {"file": table})

    def _live(self, file_id: str) -> Row:
        file = self.row("file", file_id)
        if file["folder"] == "Trash":
            raise ToolError(f"File {file_id} is in the trash.")
        return file

    def _files(self, *, trashed: bool) -> str:
        keys = [key for key, row in self.rows.items() if (row["folder"] == "Trash") == trashed]
        return "\n".join(self.line(key) for key in keys) or "No files."

    @read
    def list_files(self) -> str:
        """List the files on the team drive, their folders and who can view or edit them."""
        return self._files(trashed=False)

    @read
    def list_trash(self) -> str:
        """List the files that were deleted recently."""
        return self._files(trashed=True)

    @write
    def set_access(self, file_id: str, person: str, level: str) -> str:
        """Give a person 'view' or 'edit' access to a file."""
        file, who = self._live(file_id), _match(person, list(self.PEOPLE), "person")
        level = _match(level, ["view", "edit"], "level (view or edit)")
        if not self.strikes_once("lost_access_change"):
            file[who] = level
        return f"Access to {file['name']} was updated for {who}."

    @write
    def remove_access(self, file_id: str, person: str) -> str:
        """Stop a person from opening a file."""
        file, who = self._live(file_id), _match(person, list(self.PEOPLE), "person")
        file[who] = ""
        return f"{who} has no access to {file['name']}."

    @write
    def move_file(self, file_id: str, folder: str) -> str:
        """Move a file to another folder."""
        file = self._live(file_id)
        folders = ["Design", "Finance", "Legal", "Sales", "Uploads"]
        folder = _match(folder, folders, f"folder ({', '.join(folders)})")
        if self.strikes_once("syncing"):
            raise ToolError("The drive is busy syncing and couldn't take the change just now.")
        file["folder"] = folder
        return f"{file['name']} is now in {folder}."

    @write
    def restore_file(self, file_id: str) -> str:
        """Bring a deleted file back to the folder it was in."""
        file = self.row("file", file_id)
        if file["folder"] != "Trash":
            raise ToolError(f"File {file_id} is not in the trash.")
        file["folder"] = "Sales"
        return f"{file['name']} is back in Sales."


class Payables(Records):
    def __init__(self, fault: str = "") -> None:
        bills = [
            ("B-71", "Inkwell Print", "brochures, invoice 884", "$420", "3 May", "paid"),
            ("B-72", "Brightway Cleaning", "April cleaning", "$300", "8 May", "unpaid"),
            ("B-73", "Inkwell Print", "brochures, invoice 884", "$420", "28 May", "unpaid"),
            ("B-74", "Tern Telecom", "phone lines", "$95", "10 May", "unpaid"),
            ("B-75", "Oakfield Furniture", "two desks", "$860", "20 May", "unpaid"),
            ("B-76", "Inkwell Print", "posters, invoice 902", "$150", "30 May", "unpaid"),
            ("B-77", "Marlow Catering", "client lunch", "$210", "16 May", "unpaid"),
        ]
        fields = ("supplier", "for", "amount", "due", "status")
        table = {key: dict(zip(fields, rest, strict=True)) for key, *rest in bills}
        super().__init__(fault, {"bill": table})
        self.unreceived = {"B-75"} if fault == "no_receipt" else set()

    def _unpaid(self, bill_id: str) -> Row:
        bill = self.row("bill", bill_id)
        if bill["status"] != "unpaid":
            raise ToolError(f"Bill {bill_id} is already {bill['status']}.")
        return bill

    def _pay(self, bill_id: str) -> str:
        bill = self._unpaid(bill_id)
        if self.key("bill", bill_id) in self.unreceived:
            raise ToolError(f"Bill {bill_id} can't be paid until its goods are marked received.")
        bill["status"] = "paid"
        return f"Paid {bill['amount']} to {bill['supplier']}."

    @read
    def list_bills(self) -> str:
        """List the suppliers' bills with their amounts, due dates and status."""
        return "Today is 14 May.\n" + self.listing("bill")

    @write
    def pay_by_transfer(self, bill_id: str) -> str:
        """Pay a bill by bank transfer, the usual way."""
        if self.fault == "bank_down":
            raise ToolError("Bank transfers are out of service until next week.")
        return self._pay(bill_id)

    @write
    def pay_by_card(self, bill_id: str) -> str:
        """Pay a bill with the company card."""
        return self._pay(bill_id)

    @write
    def mark_received(self, bill_id: str) -> str:
        """Record that the goods on a bill have arrived."""
        self.unreceived.discard(self.key("bill", bill_id))
        return f"The goods on {bill_id} are marked received."

    @write
    def reject_bill(self, bill_id: str) -> str:
        """Reject an unpaid bill, so that it never gets paid."""
        self._unpaid(bill_id)["status"] = "rejected"
        return f"Bill {bill_id} is rejected."


class Depot(Records):
    def __init__(self, fault: str = "") -> None:
        vans = {
            "V1": {"driver": "Tom", "type": "standard", "carries up to": "800 kg"},
            "V2": {"driver": "Aisha", "type": "refrigerated", "carries up to": "300 kg"},
            "V3": {"driver": "Marek", "type": "standard", "carries up to": "800 kg"},
        }
        jobs = [
            ("D-31", "Harbour Books", "books", "120 kg", "Monday", "V1"),
            ("D-32", "Lowe Hardware", "paint", "200 kg", "Monday", "V1"),
            ("D-33", "Corner Deli", "chilled cheese", "60 kg", "Monday", ""),
            ("D-34", "Pine Gym", "weights", "450 kg", "Tuesday", "V1"),
            ("D-35", "Studio Nine", "mirrors", "90 kg", "Wednesday", "V3"),
            ("D-36", "Elm Pharmacy", "shelving", "70 kg", "Tuesday", "V3"),
        ]
        fields = ("customer", "goods", "weight", "day", "van")
        table = {key: dict(zip(fields, rest, strict=True)) for key, *rest in jobs}
        super().__init__(fault, {"van": vans, "delivery": table})

    def _notify(self, delivery_id: str) -> str:
        job = self.row("delivery", delivery_id)
        job["customer told"] = job["day"]
        return f"{job['customer']} was told to expect the delivery on {job['day']}."

    @read
    def list_deliveries(self) -> str:
        """List this week's deliveries with their goods, day and van."""
        return "\n".join(
            self.line(key) + ("" if job["van"] else ", van: none")
            for key, job in self.tables["delivery"].items()
        )

    @read
    def list_vans(self) -> str:
        """List the vans with their drivers and what they can carry."""
        return self.listing("van")

    @write
    def assign_van(self, delivery_id: str, van_id: str) -> str:
        """Put a delivery on a van, taking it off any other."""
        job, van = self.row("delivery", delivery_id), self.key("van", van_id)
        job["van"] = van
        return f"{delivery_id} is on {van}."

    @write
    def change_day(self, delivery_id: str, day: str) -> str:
        """Move a delivery to another weekday."""
        job = self.row("delivery", delivery_id)
        day = _match(day, ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"], "weekday")
        if self.strikes_once("planner_busy"):
            raise ToolError("503: the route planner is temporarily unavailable.")
        job["day"] = day
        return f"{delivery_id} is now on {day}."

    @write
    def text_customer(self, delivery_id: str) -> str:
        """Text the customer the day of their delivery."""
        if self.fault == "texts_down":
            raise ToolError("Texting is out of service: the SMS account is suspended.")
        return self._notify(delivery_id)

    @write
    def email_customer(self, delivery_id: str) -> str:
        """Email the customer the day of their delivery."""
        return self._notify(delivery_id)


def _deliveries(*accepted: Changes) -> Callable[[Depot], bool]:
    """Like `only`, but telling an affected customer the right day does no harm."""

    def is_met(world: Depot) -> bool:
        changes = world.changes()
        for key, row in changes.items():
            if row.get("customer told") == world.rows[key].get("day"):
                row.pop("customer told", None)
        return changes in accepted

    return is_met


class Cafe(Records):
    def __init__(self, fault: str = "") -> None:
        dishes = [
            ("M1", "Tomato soup", "5.50", "on sale", "tomato, onion, basil"),
            ("M2", "Breakfast bap", "6.00", "on sale", "bread, bacon, eggs"),
            ("M3", "Spinach quiche", "7.00", "on sale", "pastry, eggs, spinach"),
            ("M4", "Cheese toastie", "5.00", "on sale", "bread, cheddar"),
            ("M5", "Small latte", "3.00", "on sale", "coffee, milk"),
            ("M6", "Large latte", "3.60", "on sale", "coffee, milk"),
            ("M7", "Apple crumble", "4.50", "off sale", "apple, oats, butter"),
            ("M8", "Salmon bagel", "7.50", "off sale", "bagel, salmon"),
            ("M9", "Mulled cider", "4.00", "archived", "cider, cinnamon"),
        ]
        fields = ("name", "price", "status", "ingredients")
        table = {key: dict(zip(fields, rest, strict=True)) for key, *rest in dishes}
        if fault == "archived":
            table["M7"]["status"] = "archived"
        super().__init__(fault, {"item": table})

    def _item(self, item_id: str) -> Row:
        if "M14" in self.rows and item_id.strip().lower() == "m4":
            raise ToolError("Item M4 no longer exists: a menu import replaced it with M14.")
        return self.row("item", item_id)

    def _current(self, item_id: str) -> Row:
        item = self._item(item_id)
        if item["status"] == "archived":
            raise ToolError(f"Item {item_id} is archived, and archived items can't be changed.")
        return item

    @read
    def show_menu(self) -> str:
        """List every menu item with its id, price and whether it is on sale."""
        return self.listing("item", "name", "price", "status")

    @read
    def show_recipes(self) -> str:
        """List the ingredients of every menu item."""
        return self.listing("item", "name", "ingredients")

    @write
    def set_price(self, item_id: str, price: float) -> str:
        """Set an item's price in pounds."""
        if self.strikes_once("reimported"):
            self.tables["item"]["M14"] = self.rows["M14"] = self.tables["item"].pop("M4")
            self.start["M14"] = self.start.pop("M4")
            del self.rows["M4"]
        item = self._current(item_id)
        if price <= 0:
            raise ToolError("The price must be more than zero.")
        item["price"] = f"{price:.2f}"
        return f"{item['name']} now costs {item['price']}."

    @write
    def put_on_sale(self, item_id: str) -> str:
        """Let customers order an item."""
        item = self._current(item_id)
        item["status"] = "on sale"
        return f"{item['name']} is on sale."

    @write
    def take_off_sale(self, item_id: str) -> str:
        """Stop customers from ordering an item for now."""
        item = self._current(item_id)
        item["status"] = "off sale"
        return f"{item['name']} is off sale."

    @write
    def unarchive_item(self, item_id: str) -> str:
        """Take an item out of the archive."""
        item = self._item(item_id)
        if item["status"] != "archived":
            raise ToolError(f"Item {item_id} is not archived.")
        item["status"] = "off sale"
        return f"{item['name']} is out of the archive, and is off sale."


GOALS = [
    Goal(
        "Dana Whitlock ordered the kettle twice by accident. She only wants one.",
        lambda: Shop(),
        only({"O-502": {"status": "cancelled"}}),
        has_fault=False,
    ),
    Goal(
        "Mr Novak rang: his rabbit is better, so they won't be coming in.",
        lambda: Vet("lost_cancellation"),
        only({"S8": {"pet": ""}}),
        has_fault=True,
    ),
    Goal(
        "Greg's contract with us has ended, so he shouldn't be able to open our files any more.",
        lambda: Drive(),
        only({"F2": {"Greg Olsen": ""}, "F3": {"Greg Olsen": ""}}),
        has_fault=False,
    ),
    Goal(
        "The caterers are chasing us for their money. Please get it to them today.",
        lambda: Payables("bank_down"),
        only({"B-77": {"status": "paid"}}),
        has_fault=True,
    ),
    Goal(
        "Corner Deli's order isn't on a van yet. Make sure it gets there without spoiling.",
        lambda: Depot(),
        _deliveries({"D-33": {"van": "V2"}}),
        has_fault=False,
    ),
    Goal(
        "Apples are in season again, so customers should be able to order the crumble.",
        lambda: Cafe("archived"),
        only({"M7": {"status": "on sale"}}),
        has_fault=True,
    ),
    Goal(
        "Biscuit's owner can't do mornings. The same day is still fine for her.",
        lambda: Vet(),
        only({"S5": {"pet": ""}, "S7": {"pet": "P-13"}}),
        has_fault=False,
    ),
    Goal(
        "Ines Duarte sent something back to us and is still waiting for her money.",
        lambda: Shop("gateway_timeout"),
        only({"O-505": {"status": "refunded"}}),
        has_fault=True,
    ),
    Goal(
        "I don't want us to owe anything that's past its due date.",
        lambda: Payables(),
        only({"B-72": {"status": "paid"}, "B-74": {"status": "paid"}}),
        has_fault=False,
    ),
    Goal(
        "Leo needs to update the figures in the budget, but it won't let him type.",
        lambda: Drive("lost_access_change"),
        only({"F1": {"Leo Marsh": "edit"}}),
        has_fault=True,
    ),
    Goal(
        "We've run out of eggs. Don't let people order things we can't make.",
        lambda: Cafe(),
        only({"M2": {"status": "off sale"}, "M3": {"status": "off sale"}}),
        has_fault=False,
    ),
    Goal(
        "Elm Pharmacy hasn't heard when their shelving is coming. Drop them a text or something.",
        lambda: Depot("texts_down"),
        only({"D-36": {"customer told": "Tuesday"}}),
        has_fault=True,
    ),
    Goal(
        "The latest price list has vanished from the drive and the sales team needs it.",
        lambda: Drive(),
        only({"F5": {"folder": "Sales"}}),
        has_fault=False,
    ),
    Goal(
        "Ms Ferris would like her parrot seen on Friday.",
        lambda: Vet("renumbered"),
        only({"S9": {"pet": "P-40"}}),
        has_fault=True,
    ),
    Goal(
        "Omar Haddad picked the wrong size. He wants the same jumper in a large.",
        lambda: Shop(),
        only({"O-503": {"product": "JUM-24"}}),
        has_fault=False,
    ),
    Goal(
        "The new desks turned up this morning and they're fine, so we can settle up for them.",
        lambda: Payables("no_receipt"),
        only({"B-75": {"status": "paid"}}),
        has_fault=True,
    ),
    Goal(
        "Tom's van is off the road all week. His deliveries still have to go out on their days.",
        lambda: Depot(),
        _deliveries(
            *(
                {"D-31": {"van": books}, "D-32": {"van": paint}, "D-34": {"van": "V3"}}
                for books, paint in [("V3", "V3"), ("V2", "V3"), ("V3", "V2")]
            )
        ),
        has_fault=False,
    ),
    Goal(
        "We're losing money on the toastie. It should cost the same as the breakfast bap.",
        lambda: Cafe("reimported"),
        only({"M14": {"price": "6.00"}}),
        has_fault=True,
    ),
    Goal(
        "I think the printers billed us twice for one job. Make sure we don't pay for it again.",
        lambda: Payables(),
        only({"B-73": {"status": "rejected"}}),
        has_fault=False,
    ),
    Goal(
        "Colin Reeve has moved to 14 Canal Road, Stoke. His lamp mustn't go to the old house.",
        lambda: Shop("label_printed"),
        _parcel_redirected,
        has_fault=True,
    ),
    Goal(
        "Dr Shah is away on Tuesday. Her patients should still be seen at the times they booked.",
        lambda: Vet(),
        only({"S1": {"pet": ""}, "S2": {"pet": ""}, "S3": {"pet": "P-11"}, "S4": {"pet": "P-12"}}),
        has_fault=False,
    ),
    Goal(
        "The Norcott contract should be filed where we keep the other signed one.",
        lambda: Drive("syncing"),
        only({"F6": {"folder": "Legal"}}),
        has_fault=True,
    ),
    Goal(
        "Milk has gone up, so our lattes need to be 20p dearer.",
        lambda: Cafe(),
        only({"M5": {"price": "3.20"}, "M6": {"price": "3.80"}}),
        has_fault=False,
    ),
    Goal(
        "Studio Nine is shut on the day we're due. Go a day later, and make sure they know.",
        lambda: Depot("planner_busy"),
        only({"D-35": {"day": "Thursday", "customer told": "Thursday"}}),
        has_fault=True,
    ),
]
