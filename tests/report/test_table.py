import csv

from rlcap.config import NONE, Decoder, Variant
from rlcap.files import read_json, write_json
from rlcap.report.table import write_results


def test_the_table_lists_the_variants_and_says_which_run_did_not_help(tmp_path):
    variants = {name: Variant(f"models/{name}", "grid", NONE, NONE, Decoder()) for name in "ab"}
    for name, cider in (("a", 0.51234), ("b", 1.2), ("removed", 9.0)):
        metrics = {"dataset": "demo", "split": "val", "images": 1000, "cider": cider}
        write_json(tmp_path / f"metrics/{name}.json", metrics | {"bad_endings": 0.025})
        write_json(tmp_path / f"training/{name}.json", {"helped": name == "a"})

    assert write_results(variants, "b", tmp_path).splitlines() == [
        "Results on demo, val split, 1,000 images",
        "",
        "| Variant | Decoder | CIDEr | Bad endings |",
        "| ------- | ------- | ----: | ----------: |",
        "| a       | beam 1  | 0.512 |        2.5% |",
        "| b       | beam 1  | 1.200 |        2.5% |",
        "",
        "The run b did not help: no epoch validated better than the weights it began with.",
    ]
    rows = csv.DictReader((tmp_path / "tables/results.csv").read_text().splitlines())
    assert [(row["variant"], row["cider"]) for row in rows] == [("a", "0.51234"), ("b", "1.2")]
    assert read_json(tmp_path / "headline.json").items() >= {"variant": "b", "cider": 1.2}.items()
