"""Writes a day of made-up card payments, in the order of their times. Usage: python payments.py > payments.csv

A few cards are stolen, and then pay several times within minutes, from anywhere.
"""

import csv
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from random import Random

CARDS, STOLEN = 60, 12
COUNTRIES = ["DE", "FR", "NO", "US"]
START = datetime(2026, 1, 31, tzinfo=UTC)
DAY = 24 * 60 * 60

# The second of the day, the card, its country, the kind, the amount, and whether it is fraud.
Event = tuple[int, str, str, str, float, int]


def events_of(number: int, random: Random) -> Iterator[Event]:
    card = f"card-{number}"
    home = random.choice(COUNTRIES)
    usual = random.uniform(2, 4)
    for _ in range(15):
        kind = "check" if random.random() < 0.1 else "payment"
        amount = 0 if kind == "check" else random.lognormvariate(usual, 0.6)
        yield random.randrange(DAY), card, home, kind, amount, 0
    if number >= STOLEN:
        return
    second = random.randrange(DAY - 3600)
    for _ in range(6):
        second += random.randrange(10, 120)
        yield second, card, random.choice(COUNTRIES), "payment", random.lognormvariate(usual + 1, 0.6), 1


def main() -> None:
    random = Random(1)
    events = sorted(event for number in range(CARDS) for event in events_of(number, random))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["id", "time", "card", "country", "kind", "amount", "is_fraud"])
    for number, (second, card, country, kind, amount, is_fraud) in enumerate(events, 1):
        time = (START + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%SZ")
        writer.writerow([number, time, card, country, kind, f"{amount:.2f}", is_fraud])


if __name__ == "__main__":
    main()
