"""How long `ac.read` takes for a million rows of synthetic data: `python benchmarks/files.py`."""

import tempfile
import time
from pathlib import Path

import numpy as np
import openpyxl

import acausal as ac

ROWS = 1_000_000
SHEET_ROWS = 50_000
TITLES = ["Time (s)", "Voltage (mV)", "Current (A)", "Temperature (°C)"]


def write_files(folder):
    t = np.arange(ROWS) / 100
    signals = np.random.default_rng(0).normal([3700, 0, 25], [50, 10, 1], (ROWS, 3)).tolist()
    values = [f"{v:.2f},{i:.4f},{T:.3f}\n" for v, i, T in signals]
    stamps = np.datetime64("2024-03-01") + np.arange(ROWS) * np.timedelta64(10, "ms")
    header = ",".join(TITLES) + "\n"
    clean = header + "".join(f"{time:.2f},{rest}" for time, rest in zip(t, values, strict=True))
    texts = {
        "clean.csv": clean,
        "decimal_comma.csv": clean.replace(",", ";").replace(".", ",").replace("\n", ";\r\n"),
        "timestamps.csv": header + "".join(map("{},{}".format, stamps.astype(str), values)),
    }
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    ac.read(folder / "clean.csv").save(folder / "result.csv")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [TITLES, *([t[k], *signals[k]] for k in range(SHEET_ROWS))]:
        sheet.append(row)
    book.save(folder / "sheet.xlsx")


def seconds_to_read(path):
    start = time.perf_counter()
    data = ac.read(path)
    data["*"]
    return time.perf_counter() - start, len(data.t)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch))
        for path in sorted(p for p in Path(scratch).iterdir() if p.suffix != ".json"):
            seconds, rows = min(seconds_to_read(path) for _ in range(3))
            size = path.stat().st_size / 1e6
            print(f"{path.name:18} {rows:>9,} rows {size:4.0f} MB {seconds:5.2f} s")
