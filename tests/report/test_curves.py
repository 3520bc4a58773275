from types import SimpleNamespace

from rlcap.files import write_json, write_text
from rlcap.report.figures.curves import curves_key, draw_curves, read_panels, run_titles
from rlcap.report.results import load_results
from support.results import Results


def panels_of(parents, reports):
    runs = {name: SimpleNamespace(objective="scst", parent=p) for name, p in parents.items()}
    return list(read_panels(runs, {}, reports))


def test_a_panel_goes_by_a_name_that_the_tables_have(tmp_path):
    study = Results(tmp_path)
    titles = run_titles(study.runs, load_results(study.runs, study.variants, 100, study.reports)[0])
    assert titles.keys() == study.runs.keys()
    assert [titles[run] for run in ("embedding", "hid_value", "ca_s3_b", "ca_s3")] == [
        "Embedding of Ren's full model",
        "Critic of hid-VN",
        "Part of Cascaded ensemble",
        "Cascaded agents, S3",
    ]


def test_each_listed_run_has_a_panel_that_marks_its_kept_epoch(tmp_path):
    runs = {
        "policy": ("val_cider,val_words\n0,0.1,0.1,9\n1,0.5,0.5,8\n2,0.4,0.4,7\n", 1),
        "critic": ("val_r_squared\n0,0.3,0.3\n1,-0.2,-0.2\n", 0),
        "removed": ("val_cider\n0,1,1\n", 0),
    }
    for name, (text, best) in runs.items():
        write_text(tmp_path / f"curves/{name}.csv", "epoch,score," + text)
        write_json(tmp_path / f"training/{name}.json", {"best_epoch": best})

    panels = [
        (axes.get_title(), axes.get_ylabel(), *(line.get_xydata().tolist() for line in axes.lines))
        for axes in draw_curves(panels_of({"policy": None, "critic": None}, tmp_path)).axes
    ]
    assert panels == [
        ("policy", "CIDEr", [[0, 0.1], [1, 0.5], [2, 0.4]], [[1, 0.5]]),
        ("critic", "R²", [[0, 0.3], [1, -0.2]], [[0, 0.3]]),
    ]


def test_a_stage_goes_on_from_the_epoch_that_its_parent_kept(tmp_path):
    runs = {"s1": "cider", "s2": "cider", "s3": "cider", "mine": "reward"}
    for name, key in runs.items():
        write_text(tmp_path / f"curves/{name}.csv", f"epoch,val_{key}\n0,0.3\n1,0.5\n2,0.4\n")
        write_json(tmp_path / f"training/{name}.json", {"best_epoch": 1})
    stages, own = draw_curves(
        panels_of({"s1": None, "s2": "s1", "s3": "s2", "mine": "s1"}, tmp_path)
    ).axes
    epochs = {line.get_label(): list(line.get_xdata()) for line in stages.lines[::2]}
    assert epochs == {"s1: SCST": [0, 1, 2], "s2: SCST": [1, 2, 3], "s3: SCST": [2, 3, 4]}
    assert (own.get_title(), list(own.lines[0].get_xdata())) == ("mine", [0, 1, 2])


def test_the_key_explains_only_what_is_drawn(tmp_path):
    for name, key in {"priced": "cider", "faithful": "chair_s", "critic": "r_squared"}.items():
        write_text(tmp_path / f"curves/{name}.csv", f"epoch,val_{key}\n0,0.5\n1,0.4\n")
        write_json(tmp_path / f"training/{name}.json", {"best_epoch": int(name != "critic")})
    key = curves_key(panels_of(dict.fromkeys(["priced", "faithful", "critic"]), tmp_path))
    assert "below the start in priced:" in key and "R² is" in key and "recall" not in key
    assert curves_key(panels_of({"faithful": None}, tmp_path)).count(".") == 1
