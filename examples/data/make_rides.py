"""Writes rides.csv, a day of made-up bicycle hires: python examples/data/make_rides.py"""

import csv
import random
from pathlib import Path

STATIONS = {"Harbour": 30, "Old Town": 24, "University": 20, "Market Square": 13, "Zoo": 8, "": 1}


def ride(dice: random.Random) -> list[object]:
    peak, spread = dice.choices([(8.2, 1.0), (13.0, 3.2), (17.6, 1.4)], [3, 3, 4])[0]
    hour = dice.gauss(peak, spread) % 24
    bike = dice.choices(["classic", "electric"], [3, 2])[0]
    km = dice.lognormvariate(1.35 if peak == 13.0 else 1.05, 0.45)
    minutes = 1 + km * dice.uniform(0.85, 1.15) * (3.2 if bike == "electric" else 4.6)
    cents = 100 + round(minutes) * (23 if bike == "electric" else 12)
    return [
        dice.choices(list(STATIONS), list(STATIONS.values()))[0],
        bike,
        f"{hour:.2f}",
        dice.choices([1, 2, 3, 4], [70, 20, 7, 3])[0],
        f"{km:.2f}",
        f"{minutes:.1f}",
        f"{cents / 100:.2f}" if dice.random() > 0.01 else "",
    ]


def main() -> None:
    dice = random.Random(2024)
    with Path(__file__).with_name("rides.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["station", "bike", "hour", "riders", "km", "minutes", "fare"])
        writer.writerows(ride(dice) for _ in range(2000))


if __name__ == "__main__":
    main()
