import json
import re

import numpy as np
import pytest
from PIL import Image

from rlcap.errors import UserError
from rlcap.report.figures.examples import largest_changes
from rlcap.report.figures.gate import attention_map
from rlcap.report.figures.lookahead import draw_lookahead
from rlcap.report.names import dataset_name
from rlcap.report.results import load_results
from rlcap.settings.base import build
from rlcap.settings.report import Report
from support.results import LEVELS, NOISE, Results

# Ours, from the levels that the results were given; the paper's, from its tables; the verdict.
CLAIMS = {
    "reranking": (0.01, "0.016", "holds"),
    "reranking_beyond_length": (-0.02, "", "reversed"),
    "lookahead": (0.04, "0.044", "holds"),
    "beyond_length": (0, "", "inconclusive"),
    "actor_critic": (0.06, "0.021", "holds"),
    "full_over_sl": (0.10, "0.065", "holds"),
    "full_over_embed": (0.09, "0.049", "holds"),
    "over_hid_vn": (0.18, "0.247", "holds"),
    "over_hid_im_vn": (-0.09, "0.236", "reversed"),
    "interior_lambda": (0.04, "0.058", "holds"),  # λ 0.6, by validation, though 0.3 scores more
    "policy_over_value": (0.11, "0.079", "holds"),
    "wide_beams_hurt": (0.07, "0.027", "holds"),
    "less_hurt_by_beams": (0.05, "0.013", "holds"),
    "over_soft_ada": (0.06, "0.042", "holds"),
    "over_updown": (-0.06, "0.056", "reversed"),
    "over_att2all": (0.09, "0.117", "holds"),
    "s2": (0.15, "0.098", "holds"),
    "s3": (0.02, "0.05", "holds"),
    "s3_over_more_s2": (-0.05, "", "reversed"),
    "ensemble": (0.07, "0.007", "holds"),
    "looks_rarely": (0.25, "", "holds"),
    "a1_confident": (0.25, "", "holds"),
    "a2_confident": (-0.25, "", "reversed"),
}

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return Results(tmp_path_factory.mktemp("whole")).build()


@pytest.fixture
def few(tmp_path):
    """Quicker to draw."""
    return Results(tmp_path, only=("ren_full", "ca_s3")).only_the_runs_behind()


def ours(rows):
    return [row for row in rows if row["source"].startswith("ours")]


def test_each_claim_has_its_difference_the_papers_and_its_verdict(whole):
    found = {
        row["id"]: (round(float(row["difference"]), 6), row["paper_difference"], row["verdict"])
        for row in whole.rows("claims")
    }
    assert found == CLAIMS


def test_the_papers_tables_hold_our_rows_and_theirs_marked_as_such(whole):
    rows = whole.rows("ren_2")
    names = ["sl", "sl_embed", "sl_rawvn", "hid_vn", "hid_im_vn", "ren_full", "ren_const_value"]
    assert [row["variant"] for row in ours(rows)] == [*names, "sl_length"]
    for row in ours(rows):
        assert float(row["cider"]) == pytest.approx(NOISE.mean() + LEVELS[row["variant"]])
        assert float(row["cider_low"]) < float(row["cider"]) < float(row["cider_high"])
        assert (row["copied"], row["meteor"]) == ("0.25", "")
    assert [(row["source"], row["cider"], row["cider_low"]) for row in rows[-2:]] == [
        ("the paper, COCO", "0.701", ""),
        ("the paper, COCO", "0.937", ""),
    ]
    quoted = [row["model"] for row in whole.rows("huang_1") if row["source"].startswith("quoted")]
    assert quoted == ["Att2all", "Up-Down", "Att2all ensemble"]
    assert [(row["variant"], row["beam"]) for row in ours(whole.rows("ren_4"))] == [
        (name, beam) for name in ("sl", "ren_full") for beam in ("5", "10", "100")
    ]


def test_every_table_is_signed_in_every_format(whole):
    signatures = {row["variant"]: row["signature"] for row in whole.rows("results")}
    assert signatures["ca_s3"] == (
        "dataset: demo; split: val; photos: 40; features: timm/x grid at 64 px; tokenizer: PTB; "
        "reward saw EOS: yes (CIDEr-D); seeds: 0; decoder: beam 3"
    )
    assert "EOS: no reward" in signatures["sl"] and "yes (embedding)" in signatures["sl_rawvn"]
    files = [path for path in (whole.reports / "tables").iterdir() if path.stem != "all"]
    assert len(files) == 3 * 13
    assert all("tokenizer: PTB" in path.read_text(encoding="utf-8") for path in files)


def test_a_table_names_a_run_behind_its_rows_that_kept_its_start(whole):
    assert "kept their starting weights: ca_s3_b." in whole.text("tables/huang_1.md")
    assert "starting weights" not in whole.text("tables/huang_2.md")
    assert "also chose the checkpoints and decoders" in whole.text("tables/claims.md")


def test_gate_statistics(whole):
    (row,) = whole.rows("gate")
    keys = ("steps", "visual_steps", "visual_share", "gate_confidence", "word_confidence")
    assert [float(row[key]) for key in keys] == pytest.approx([4, 1, 0.25, 0.9, 0.6])
    words = [(row["action"], row["word"], row["count"]) for row in whole.rows("gate_words")]
    assert words == [("visual", "dog", "40"), ("sentinel", "a", "80"), ("sentinel", "<eos>", "40")]


def test_figure_4_takes_the_largest_gains_and_no_loss_that_is_none(whole):
    results, _ = load_results(whole.runs, whole.variants, 100, whole.reports)
    gains, losses = largest_changes(results["sl"], results["ren_full"])
    assert (len(gains), gains[0], losses) == (4, (7, pytest.approx(0.101)), [])
    gains, losses = largest_changes(results["hid_im_vn"], results["ren_full"])
    assert (gains, losses[0]) == ([], (3, pytest.approx(-0.091)))


def test_attention_lights_each_pixel_by_the_boxes_over_it():
    boxes = np.array([[0, 0, 1, 0.5], [0.5, 0, 0.75, 1]])
    heat = attention_map(boxes, np.array([0.2, 0.8]), width=4, height=2)
    assert heat == pytest.approx(np.array([[0.2, 0.2, 1, 0.2], [0, 0, 0.8, 0]]))


def test_several_seeds_give_the_mean_and_the_spread(tmp_path):
    results = Results(tmp_path, seeds=3, only=("ca_s1", "ca_s2")).only_the_runs_behind()
    results.set_best_epochs("ca_s2", 1, 0, 2)
    (claim,), row = results.build().rows("claims"), results.rows("results")[1]
    assert (float(row["cider"]), float(row["cider_sd"])) == pytest.approx((NOISE.mean() + 0.8, 0.4))
    assert (float(claim["difference"]), float(claim["difference_sd"])) == pytest.approx((0.3, 0.15))
    table = results.text("tables/claims.md")
    assert "+0.300 ± 0.150 [-0.073, +0.673]" in table and claim["verdict"] == "inconclusive"
    assert "over photos and seeds" in table and "starting weights: ca_s2 (seed 1)." in table


def test_a_variant_with_one_seed_is_set_against_that_seed_alone(tmp_path):
    only = ("updown", "soft_ada", "ca_s3")
    results = Results(tmp_path, seeds=3, only=only).only_the_runs_behind()
    with results.details("soft_ada") as details:
        del details["seeds"][1:]
    claims = {row["id"]: row for row in results.build().rows("claims")}
    one, three = claims["over_soft_ada"], claims["over_updown"]
    assert (float(one["difference"]), one["difference_sd"]) == (pytest.approx(0.42 - 0.36), "")
    assert float(three["difference"]) == pytest.approx(2 * (0.42 - 0.48))
    assert one["measure"].endswith("in the first seed") and "seed" not in three["measure"]
    assert "without ± rests on the first seed" in results.text("tables/results.md")
    assert "but one for 1 of the variants" in results.text("index.html")


def test_our_changes_are_judged_in_a_table_of_their_own(whole):
    rows = whole.rows("changes")
    assert {row["id"]: (round(float(row["difference"]), 6), row["verdict"]) for row in rows} == {
        "our_lookahead": (0.11, "holds"),
        "our_lookahead_over_rescoring": (0.02, "holds"),
        "our_actor_critic": (0.04, "holds"),
        "ren_plus": (0.15, "holds"),
        "ren_plus_over_full": (0.08, "holds"),
        "ren_plus_over_rescoring": (0.06, "holds"),
        "clipped": (0.05, "holds"),
        "priced_s3": (0.02, "holds"),
    }
    assert "expected" not in rows[0] and "8 tested claims" in whole.text("tables/changes.md")


def test_an_ensemble_of_the_seeds_is_one_result_set_against_each_of_them(tmp_path):
    results = Results(tmp_path, seeds=3, only=("ca_s3", "ca_ensemble")).only_the_runs_behind()
    results.set_best_epochs("ca_s3", 1, 0, 2)
    with results.details("ca_ensemble") as details:
        details["seeds"] = [details["seeds"][1] | {"seed": 0, "joined": [0, 1, 2]}]
        details["seeds"][0]["counts"]["spice"] = [[0.25, 1]] * len(results.ids)
    single, joined = results.build().rows("results")
    assert (joined["cider_sd"], joined["spice"], single["spice"]) == ("", "0.25", "")
    assert "seeds: 0 + 1 + 2;" in joined["signature"] and "seeds: 0, 1, 2;" in single["signature"]
    claim = next(row for row in results.rows("claims") if row["id"] == "ensemble")
    assert (float(claim["difference"]), float(claim["difference_sd"])) == pytest.approx(
        (0.14, 0.42)
    )
    table = results.text("tables/claims.md")
    assert "between seeds, in: ca_ensemble." in table and "mean of 3 seeds" in table
    assert "ca_s3 (seed 1)" in table and "spice" not in results.rows("comparisons")[0]


def test_a_removed_run_or_variant_leaves_no_row_claim_or_figure(tmp_path, capsys):
    results = Results(tmp_path)
    del results.runs["value"], results.variants["ca_s3"]
    results.build()
    gone = {"sl_rawvn", "ren_full", "ren_const_value", "ca_s3"}
    assert {row["variant"] for row in results.rows("results")} == LEVELS.keys() - gone
    left = ["reranking", "reranking_beyond_length", "wide_beams_hurt", "s2"]
    assert [row["id"] for row in results.rows("claims")] == left
    assert {path.stem for path in (results.reports / "figures").iterdir()} == {"curves", "sweeps"}
    tables = {path.stem for path in (results.reports / "tables").iterdir()}
    assert not tables & {"ren_1", "ren_3", "gate", "gate_words"}
    assert "full model" not in results.text(
        "tables/results.md"
    ) and "Full model" not in results.text("index.html")
    assert json.loads(results.text("headline.json")) == {"variant": "ca_s3"}
    assert "runs.ren_full, variants.sl_rawvn" in capsys.readouterr().err


def test_a_variant_of_ones_own_gets_a_report_without_claims(few):
    few.variants = {"mine": few.variants["ca_s3"]}
    (few.reports / "details/ca_s3.json").rename(few.reports / "details/mine.json")
    few.build(photos=0, gate={"variant": "mine"})
    assert not list(few.reports.glob("tables/claims.*")) and "claims" not in few.text(
        "tables/all.tex"
    )
    page = few.text("index.html")
    assert "mine on photo dog0" in page and 'id="claims"' not in page
    assert "Policy: cascaded. Trained by cross entropy, then scst, then alternating." in page


def test_tables_have_real_names_the_best_in_bold_and_the_literature_marked_as_theirs(few):
    literature = [
        {"method": "Kite & Co", "source": "Lab (2020)", "cider": 5},
        {"method": "=Old", "source": "Lab (2015)", "bleu_4": 0.2, "cider": 0.5},
    ]
    few.build(dataset="Otters 2", names={"ca_s3": "Gated"}, literature=literature, photos=0)
    rows = [(row["model"], row["source"], row["cider_low"] != "") for row in few.rows("summary")]
    assert rows == [
        ("Gated", "ours", True),
        ("Ren's full model", "ours", True),
        ("Kite & Co", "Lab (2020)", False),
        ("'=Old", "Lab (2015)", False),
    ]
    latex = few.text("tables/results.tex")
    assert "Every variant on Otters 2" in latex and "We did not run them" in latex
    assert re.findall(r"\\textbf{(.*?)}", latex) == ["5.000"] and "ca\\_s3" not in latex


def test_a_run_that_kept_its_start_ties_with_its_parent_on_the_first_screen(tmp_path):
    results = Results(tmp_path, only=("ca_s2", "ca_s3")).only_the_runs_behind()
    results.set_best_epochs("ca_s3", 0)
    (results.reports / "details/ca_s3.json").write_text(results.text("details/ca_s2.json"))
    page = results.build(photos=0).text("index.html")
    assert "It ties with <bdi>Cascaded agents, S3" in page and "ca_s3 did not improve" in page


def test_each_of_the_presets_variants_has_a_label(whole):
    assert not [row["model"] for row in whole.rows("results") if row["model"] == row["variant"]]


def test_the_papers_figures_on_coco_do_not_compete_with_ours_for_bold(whole):
    lines = [line for line in whole.text("tables/huang_2.md").splitlines() if "**" in line]
    assert [line.split("|")[1].strip() for line in lines] == ["More S2 (control)", "S1 + S2 + S3"]
    assert "**" not in whole.text("tables/comparisons.md")


@pytest.mark.parametrize(
    ("label", "root", "name"),
    [
        ("flickr8k", "/data/f8", "Flickr8k"),
        ("coco sample", None, "a sample of COCO"),
        ("custom", "../Flickr30k/", "Flickr30k"),
        ("custom", "/home/me/Photos", "your photos"),
    ],
)
def test_a_dataset_goes_by_its_real_name(label, root, name):
    assert dataset_name(label, root) == name


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"cider": 93.7}, r"literature\[0\].cider: must be from 0 to 10; many papers"),
        ({"bleu4": 0.3}, "did you mean bleu_4"),
        ({}, "give at least one score"),
        ({"cider": 1, "source": "Ours"}, "source: must name whose figures"),
    ],
)
def test_a_doubtful_row_from_the_literature_is_refused(row, message):
    with pytest.raises(UserError, match=message):
        build(Report, {"literature": [{"method": "M", "source": "S"} | row]}, "report")


def test_a_control_at_lambda_1_is_no_length_bonus_and_a_critic_that_overrules_nothing_is_said_to(
    tmp_path, whole
):
    results = Results(tmp_path, only=("ren_full", "ren_const_value")).only_the_runs_behind()
    with results.details("ren_const_value") as details:
        details["seeds"][0]["decoder"]["policy_weight"] = 1
    with results.details("ren_full") as details:
        for steps in details["seeds"][0]["steps"]:
            steps["candidates"] = [[[word, -1, 0.9], ["cat", -2, 0.2]] for word in steps["words"]]
    page = results.build().text("index.html")
    assert "length bonus" in whole.text("index.html") and "length bonus" not in page
    assert "Not tested: ren_const_value chose λ = 1" in page
    assert "overruled no word in any of the 40 captions" in page
    assert "overruled no word" not in whole.text("index.html")
    figure = draw_lookahead(Image.new("RGB", (9, 9)), steps, 1, (0.5, 0.5))
    assert "overruled no word" in figure.get_supxlabel()


def test_figure_1_shows_the_step_asked_for_or_one_where_the_value_overrules(few, whole):
    assert "first step at which the value overruled" in whole.text("index.html")
    pictures = [(whole.reports / "figures/ren_figure_1.png").read_bytes()]
    for step in (2, 4):
        few.build(lookahead={"photo": "dog5", "step": step})
        pictures.append((few.reports / "figures/ren_figure_1.png").read_bytes())
    assert pictures[0] == pictures[1] != pictures[2]
    assert "ren_full on photo dog5" in few.text("index.html")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gate": {"photo": 12}}, "report.gate.photo: the val split has no photo 12.*dog0"),
        ({"lookahead": {"step": 5}}, "report.lookahead.step: must be at most 4"),
    ],
)
def test_a_photo_or_step_that_is_not_there_is_refused(few, settings, message):
    with pytest.raises(UserError, match=message):
        few.build(**settings)


def test_a_variant_with_another_encoder_is_marked_and_kept_out_of_the_papers_tables(whole):
    for table in ("results", "summary", "comparisons"):
        lines = whole.text(f"tables/{table}.md").splitlines()
        (row,) = (line for line in lines if "| Transformer + consensus " in line)
        assert "google/y grid at 64 px" in row and ("timm/x" in row) == (table == "comparisons")
    assert "google/y" not in whole.text("tables/ren_4.md") + whole.text("tables/huang_1.md")
