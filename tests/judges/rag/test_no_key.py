"""A RAG log from import to κ and beyond, through the commands, with nothing set up."""

from collections import defaultdict
from statistics import median_low

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score

from judges.models import JudgeCall, Rubric
from judges.rag.rubrics import judge_rag_traffic_by_default
from tests.commands import read_jsonl, run_json
from tests.factories import make_item, make_judge

pytestmark = pytest.mark.django_db
RUBRIC = ("--rubric", "groundedness")


def test_mtrag_goes_from_import_to_kappa_and_on_to_a_score_map(shared_data):
    folder = shared_data / "mtrag"
    assert run_json("import", "traffic", folder / "traffic.jsonl")["imported"] == 477
    assert run_json("judge", *RUBRIC)["scored"] == 477
    assert run_json("import", "labels", folder / "labels-groundedness.jsonl", *RUBRIC)["rejected"] == 0
    found = run_json("agreement", *RUBRIC)
    assert (found["n"], found["spearman"]["value"] >= 0.55) == (477, True)

    ratings = defaultdict(list)
    for label in read_jsonl(folder / "labels-groundedness.jsonl"):
        ratings[label["id"]].append(label["score"])
    ids, scores = zip(*Rubric.objects.get().active.verdicts.values_list("item__external_id", "score"), strict=True)
    people, bands = [median_low(ratings[each]) for each in ids], np.digitize(scores, [0.5, 0.6, 0.8]) + 1
    assert found["spearman"]["value"] == pytest.approx(spearmanr(people, scores).statistic, abs=1e-4)
    kappa = cohen_kappa_score(people, bands, weights="quadratic")
    assert found["kappa_quadratic"]["value"] == pytest.approx(kappa, abs=1e-4)

    cycle = run_json("calibrate", *RUBRIC, "--force")
    print(found, cycle)
    assert (cycle["outcome"], cycle["rescored"]) == ("promoted", 477)
    assert cycle["held_out"]["after"] > cycle["held_out"]["before"]
    assert not JudgeCall.objects.filter(cost__gt=0).exists()


def test_answers_with_passages_start_the_overlap_judge_by_themselves():
    make_item()
    judge_rag_traffic_by_default()
    assert not Rubric.objects.exists()
    make_item(contexts=["A passage."])
    judge_rag_traffic_by_default()
    assert [judge.provider for judge in Rubric.objects.get(name="groundedness").active.judges.all()] == ["overlap"]


def test_an_installation_with_a_model_is_left_to_its_admin():
    make_judge(provider="openai")
    make_item(contexts=["A passage."])
    judge_rag_traffic_by_default()
    assert not Rubric.objects.exists()
