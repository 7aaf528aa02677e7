"""How reviewed/ was made. Run it only against commit 45f1d4e, in an empty folder:

    PYTHONPATH=CHECKOUT_OF_45f1d4e/src:CHECKOUT_OF_45f1d4e/tests python make_reviewed.py

The truth answers 40 turns on the page, adds a class and drops a row. One more answer is typed.
"""

from pathlib import Path

import pandas as pd
from made_tables import pets
from reviewing import opened, play, say, upcoming

import labelproof
from labelproof.api.export import export

table, true = pets(150)
table.drop(columns="id").to_csv("pets.csv", index=False)
labelproof.check("pets.csv", label="species", out="run")
session = opened(Path("run"))
play(session, true, 40)
say(session, upcoming(session)[0], "ferret")
say(session, upcoming(session)[0], verdict="drop")
labels = pd.read_csv("run/labels.csv", dtype={"corrected": object})
labels.loc[labels["row"] == upcoming(session)[0], "corrected"] = "cat"
labels.to_csv("run/labels.csv", index=False)
export("run", "released-export.csv")
Path("run/report.html").unlink()
