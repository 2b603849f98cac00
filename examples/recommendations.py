"""From a ratings file to top-10 lists, for known users and for a new one."""

import csv
from pathlib import Path

import rankfill as rf

ratings = rf.generate.ratings((400, 150), observed=0.15).observed
with Path("ratings.csv").open("w", newline="") as file:
    lines = zip(ratings.rows, ratings.cols, ratings.values, strict=True)
    csv.writer(file).writerows((f"user {i}", f"film {j}", stars) for i, j, stars in lines)

rf.complete(rf.read("ratings.csv")).save("films.rfm")

fit = rf.load("films.rfm")
print(fit)
print("user 7:", *fit.recommend("user 7"), sep="\n  ")
print("a new user:", *fit.fold_in({"film 3": 5, "film 20": 1}).recommend(0), sep="\n  ")
