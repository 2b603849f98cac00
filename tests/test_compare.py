import json
import time

import numpy as np
import pandas as pd
import pytest
from helpers import estimate, low_rank

import rankfill as rf
from rankfill.study import compare, decompositions, measure, papers, thesis
from rankfill.study.comparison import Comparison

SAMPLE = rf.generate.low_rank((40, 30), 2, noise=0.1, observed=0.6)


@pytest.fixture
def measured(monkeypatch):
    """The cases that were run. Setting `stop_after` interrupts the study there."""

    class Cases(list):
        stop_after = None

    def spy(case, *others):
        if len(cases) == cases.stop_after:
            raise KeyboardInterrupt
        cases.append(case)
        return measure.measure(case, *others)

    cases = Cases()
    monkeypatch.setattr(compare, "measure", spy)
    return cases


def test_a_run_is_scored_as_a_direct_fit_would_be():
    (run,) = rf.compare(SAMPLE, [rf.NIHT(rank=2)], repeats=1).runs
    fit, hidden = rf.complete(SAMPLE.observed, rf.NIHT(rank=2)), SAMPLE.held_out
    errors = estimate(fit) - SAMPLE.factors[0] @ SAMPLE.factors[1].T
    assert run.rmse == pytest.approx(np.sqrt(np.mean(errors[hidden.rows, hidden.cols] ** 2)))
    assert run.all_rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert (run.residual, run.iterations, run.settings) == (fit.residual, fit.n_iter, "rank=2")
    assert [point.residual for point in run.curve[:5]] == [
        step.residual for step in fit.history[:5]
    ]
    assert run.curve[-2].rmse == pytest.approx(run.rmse, rel=1e-3)


def test_scoring_is_off_the_clock(monkeypatch):
    now, score = [0.0], measure.Scorer.of_factors

    def slowly(*arguments):
        now[0] += 1000
        return score(*arguments)

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(measure.Scorer, "of_factors", slowly)
    (run,) = rf.compare(SAMPLE, "niht", params={"rank": 2}, repeats=1).runs
    assert (run.status, run.seconds, now[0] > 5000) == ("converged", 0, True)


def test_settings_go_to_the_methods_that_have_them():
    params = {"niht.rank": [1, 2], "lam": [1.0], "max_iter": 30}
    result = rf.compare(SAMPLE, ["niht", "als"], svd=["gesvd", "arpack"], params=params, repeats=1)
    assert [run.label for run in result.runs] == [
        *(
            f"niht rank={rank} max_iter=30 ({svd})"
            for rank in (1, 2)
            for svd in ("gesvd", "arpack")
        ),
        "als lam=1 max_iter=30",
    ]
    assert "rank=1" in result._sections[0].tables[-1][-1][1]


def test_runs_that_diverge_time_out_or_fail_do_not_stop_the_rest(tmp_path, monkeypatch):
    def broken(*_):
        raise np.linalg.LinAlgError("no luck")

    monkeypatch.setattr(rf.ALS, "iterate", broken)
    result = rf.compare(SAMPLE, [rf.SVT(delta=90), "als", rf.NIHT(rank=2)], repeats=1)
    assert [run.status for run in result.runs] == ["diverged", "failed: no luck", "converged"]
    result.report(tmp_path / "page.html")
    assert all(run.status in (tmp_path / "page.html").read_text() for run in result.runs)
    assert rf.compare(SAMPLE, "svt", time_limit=1e-9).runs[2].status == "reached time_limit"


def test_mixed_units_are_scored_in_standard_deviations():
    data = low_rank(noise=0.1)[1] * np.geomspace(1, 1e4, 50)
    assert 0.02 < rf.compare(data, "auto", repeats=1).runs[0].rmse < 0.3


def test_an_interrupted_command_resumes_unless_the_data_has_changed(run, tmp_path, measured):
    command = [
        "compare",
        "in.npy",
        "--methods",
        "niht",
        "--rank",
        "1,2,3",
        "--repeats",
        "2",
        "-o",
        "runs.csv",
        "--report",
        "r.html",
        "--json",
    ]
    for seed, stop_after in ((0, 2), (1, 6)):
        np.save(tmp_path / "in.npy", low_rank(seed=seed)[1])
        measured.stop_after = stop_after
        code, _, errors = run(*command)
        assert (code, "goes on from here" in errors) == (130, True)
    with (tmp_path / "runs.csv.journal").open("a") as journal:
        journal.write('["cut sho')
    measured.stop_after = None
    code, output, _ = run(*command)
    table = pd.read_csv(tmp_path / "runs.csv")
    assert (code, len(measured), len(table), len(json.loads(output)["runs"])) == (0, 8, 6, 6)
    assert {"method", "svd", "rank", "seconds", "residual", "rmse"} <= set(table)
    assert table.groupby("rank").rmse.median().idxmin() == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "r.html", "runs.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--methods niht,nith", "'svt', 'niht'"),
        ("--svd gesdd,lapack", "'gesvd', 'gesdd'"),
        ("--methods svt --param tua=3", "svt has rank, tol, max_iter, tau"),
        ("--param niht.step=mu1,mu9", "'mu1', 'mu2'"),
        ("--param center=true,middle", "'mean', 'rows'"),
        ("--rank 2,500", "rank 200 at the most"),
        ("--methods als --svd gesdd", "Only svt"),
        ("--param rank", "like rank=2,5,10"),
        ("--study theses", "'thesis', 'papers', 'svd'"),
        ("--study svd --methods svt", "sets its own"),
        ("--generate ratings --condition 3", "takes no --condition"),
    ],
)
def test_bad_input_is_refused_before_any_run(run, tmp_path, measured, arguments, message):
    code, _, errors = run("compare", *arguments.split(), "-o", "runs.csv")
    assert (code, measured, list(tmp_path.iterdir())) == (2, [], [])
    assert message in errors


@pytest.mark.parametrize(
    "kind", ["low-rank --holes blocks --condition 9", "thesis", "ratings --observed 0.3"]
)
def test_generated_matrices(run, kind):
    output = run(*f"compare --generate {kind} --shape 30 --methods als --repeats 2 --json".split())[
        1
    ]
    first, second = json.loads(output)["runs"]
    assert (first["problem"], first["rmse"] != second["rmse"]) == ("30 x 30", True)


def part_of(study, wanted, path):
    cases = [case for case in study.cases if wanted(case) and not case.repeat]
    problems = [case.source.make(0) for case in cases]
    problems = [measure.Scorer(p) if isinstance(p, rf.generate.Sample) else p for p in problems]
    result = Comparison(
        [measure.measure(*pair, 60, 0) for pair in zip(cases, problems, strict=True)], study
    )
    result.report(path / "page.html")
    assert "data:image/png" in (path / "page.html").read_text()
    return pd.DataFrame(result.columns)


def test_the_thesis_study(tmp_path):
    study = thesis.plan(rf.generate.ratings((130, 40), observed=0.4).observed, False, None)
    assert {case.experiment for case in study.cases} == set("ABCDEF")
    runs = part_of(
        study,
        lambda c: c.experiment == "F" or (c.experiment == "D" and "n = 10," in c.source.name),
        tmp_path,
    )
    errors = runs.groupby(["problem", "method"]).rmse.min()
    assert errors["n = 10, rank n/10", "auto"] < 1e-6 < 0.5 < errors["n = 10, rank n/2"].min()
    assert errors["your ratings, the most active 100 x 40"].idxmin() == "auto"


def test_the_papers_study(tmp_path):
    names = "n = 1,000, rank 10,", "n = 200, rank 9,", "n = 50, rank 6, 70"
    runs = part_of(
        papers.plan(False, None), lambda case: case.source.name.startswith(names), tmp_path
    )
    svt = runs[runs.experiment == "SVT"]
    assert np.allclose(svt.iterations, svt.published_iterations, rtol=0.15, atol=1)
    assert np.allclose(svt.relative_error, svt.published_error, rtol=0.25)
    assert (runs[runs.method == "niht"].relative_error < 2e-3).all()


def test_the_svd_study(tmp_path):
    runs = part_of(
        decompositions.plan(False, None), lambda case: "500 x 250, 1%" in case.source.name, tmp_path
    )
    assert (runs[runs.svd != "randomized"].residual < 1e-8).all()
    assert (runs[runs.svd == "randomized"].status == "not converged").all()


def test_randomized_engines_of_other_settings_are_told_apart():
    engines = [rf.Randomized(oversampling=2), rf.Randomized(oversampling=9)]
    sample = rf.generate.low_rank((30, 20), 2, observed=0.7)
    runs = rf.compare(sample, [rf.NIHT(rank=2)], svd=engines, repeats=1).runs
    assert len({run.settings for run in runs}) == 2
