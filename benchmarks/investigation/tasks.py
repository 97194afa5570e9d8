"""Twenty open questions, each about a generated data set with a known answer."""

from pathlib import Path
from random import Random

from benchmarks.investigation import cause_tasks, noise_tasks, reversal_tasks, seasonal_tasks
from benchmarks.investigation.generating import Task

# Each seed gives a sample that bears out its truth, so check the sample after changing one.
CASES = [
    ("noise", noise_tasks.trout_farm, 17),
    ("cause", cause_tasks.skip_hire, 2),
    ("seasonal", seasonal_tasks.climbing_walls, 3),
    ("reversal", reversal_tasks.translators, 4),
    ("cause", cause_tasks.opticians, 5),
    ("noise", noise_tasks.launderettes, 1),
    ("reversal", reversal_tasks.floor_layers, 7),
    ("seasonal", seasonal_tasks.miniature_railway, 2),
    ("cause", cause_tasks.car_chargers, 9),
    ("seasonal", seasonal_tasks.chocolatier, 21),
    ("noise", noise_tasks.bottle_works, 12),
    ("reversal", reversal_tasks.foot_clinic, 12),
    ("seasonal", seasonal_tasks.dog_wash, 13),
    ("cause", cause_tasks.vet_lab, 14),
    ("reversal", reversal_tasks.grain_hauliers, 15),
    ("noise", noise_tasks.conveyancers, 11),
    ("cause", cause_tasks.chess_school, 17),
    ("reversal", reversal_tasks.fruit_nursery, 18),
    ("noise", noise_tasks.lifeboat_appeal, 132),
    ("seasonal", seasonal_tasks.trophy_engravers, 20),
]


def open_tasks(folder: Path) -> list[Task]:
    """Write the data sets under `folder` and return five tasks of each kind."""
    return [
        Task(f"open_{number:02}", kind, *build(folder / f"set_{number:02}", Random(seed)))
        for number, (kind, build, seed) in enumerate(CASES, 1)
    ]
