"""Draws the ratios that the benchmarks' -record flag wrote.

Usage: plot.py RECORD PICTURE
"""

import json
import statistics
import sys
from pathlib import Path

from matplotlib.figure import Figure

LABELS = {
    "BenchmarkTables/Floats worker/onedal": "Parquet of floats, beside polars and oneDAL",
    "BenchmarkTables/MixedLightGBM worker/lightgbm": "With categories, beside polars and LightGBM",
    "BenchmarkTables/MixedXGBoost worker/xgboost": "With categories, beside polars and XGBoost",
    "BenchmarkTables/CSV worker/onedal": "CSV, beside polars and oneDAL",
    "BenchmarkTables/JSONLines worker/onedal": "JSON Lines, beside polars and oneDAL",
    "BenchmarkOneRow worker/relay": "One-row messages, beside a bare relay",
    "BenchmarkWithoutAVX512 worker/relay": "4,096-row messages, beside a bare relay",
}


def main(record: str, picture: str) -> None:
    measured = {line["name"]: line["ratios"] for line in map(json.loads, Path(record).read_text().splitlines())}
    rows = {label: measured[name] for name, label in LABELS.items() if name in measured}
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, ratios in rows.items():
        axes.plot(ratios, [label] * len(ratios), "o", color="tab:blue", alpha=0.35, markersize=5)
        axes.plot(statistics.median(ratios), label, "|", color="black", markersize=14)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 5, 10, 20]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_xticks([], minor=True)
    axes.set_xlabel("Volley's speed: each round, and the median")
    axes.invert_yaxis()
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
