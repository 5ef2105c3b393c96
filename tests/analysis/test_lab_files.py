import openpyxl
import pytest

from endorsi.analysis.lab_files import read_labels, read_outcomes, read_scores, read_traces, read_values
from endorsi.analysis.outcomes import Attempt
from endorsi.errors import Refusal

ATTEMPTS = [Attempt("Gen 4", "S"), Attempt("Gen 4", "F"), Attempt("Gen 4", "E"), Attempt("IBVS", None)]
SAVED = {
    "clean": "arm,outcome\nGen 4,S\nGen 4,F\nGen 4,E\nIBVS,unlabelled\n",
    "any case": "ARM,Outcome\nGen 4,s\ngen 4,f\nGen 4,e\nIBVS,Unlabeled",
    "words": "arm,outcome\nGen 4,Success\nGen 4,FAILED\nGen 4,Emergency stop\nIBVS,unlabelled\n",
    "spaces": " arm , outcome \n Gen 4 , S \nGen  4,F\u00a0\nGen 4,\tE-stop\nIBVS, unlabelled\n",
    "semicolons": "\ufeffarm;outcome;note\r\nGen 4;S;fast, clean\r\nGen 4;F;\r\n"
    "Gen 4;E;\r\nIBVS;unlabelled;\r\n",
    "title and empty rows": "Bench, day 2\n,\n\narm,outcome\nGen 4,S\n\nGen 4,F\n,\n"
    "Gen 4,E\nIBVS,unlabelled\n,\n",
    "more columns": "n,outcome,specimen,arm\n1,S,,Gen 4\n2,F,,Gen 4\n3,E,,Gen 4\n4,unlabelled,,IBVS\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("form", SAVED)
def test_outcomes_as_people_save_them_read_the_same(saved, form):
    (cohort,) = read_outcomes(saved(SAVED[form]))
    assert (cohort.arms, cohort.attempts) == (["Gen 4", "IBVS"], ATTEMPTS)


def test_a_workbook_reads_the_same(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Bench"], [], *(line.split(",") for line in SAVED["words"].splitlines())]:
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    assert read_outcomes(tmp_path / "table.xlsx")[0].attempts == ATTEMPTS


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,maybe,1", "outcome: 'maybe' is not an outcome"),
        ("a,,1", "outcome: '' is not an outcome"),
        ("a,1,1", "outcome: '1' is not an outcome"),
        (",S,1", "arm: '' is empty"),
        ("a,S,", "specimen: '' is empty"),
        ("a,S,#DIV/0!", "specimen: '#DIV/0!' is a spreadsheet's error"),
        ("#BEZUG!,S,#1", "arm: '#BEZUG!' is a spreadsheet's error"),
        ("a,S,NA", "specimen: 'NA' is empty or stands for a missing value"),
    ],
)
def test_a_row_that_cannot_be_used_is_named(saved, row, cause):
    with pytest.raises(Refusal, match=f"row 5, column {cause}"):
        read_outcomes(saved(f"Title\narm,outcome,specimen\na,S,1\n\n{row}\n"))


def test_in_ratings_e_counts_as_f_unless_labels_are_categories(saved):
    file = saved("id,ann,bo\n1,success,S\n2,E,fail\n3,,s\n")
    assert read_labels(file) == ({"": {"ann": ["S", "F", None], "bo": ["S", "F", "S"]}}, True)
    assert read_labels(file, categories=True)[0][""]["ann"] == ["S", "E", None]


def test_other_labels_are_categories(saved):
    assert read_labels(saved("id,ann,bo\n1,Mild,mild\n2,E,severe\n")) == (
        {"": {"ann": ["mild", "E"], "bo": ["mild", "severe"]}},
        False,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,ann,bo\n1,S,S\n2,F,Z\n", "row 3, column bo: 'Z' is not an outcome"),
        ("id,ann,bo\n1,S,S\n1,F,F\n", "row 3, column id: '1' is also the id of row 2"),
        ("id,ann,bo\n1,mild,mild\n2,mild,#NAME?\n", "row 3, column bo: '#NAME.' is a spreadsheet's error"),
        ("ann,bo,id\nS,S,1\nF,F,1\n", "row 3, column id: '1' is also the id of row 2"),
        ("ann,bo,id\nS,S,1\nF,F,Total\n", "row 3, column id: 'Total' sums up"),
        ("n,ann,bo,id\n1,S,S,a\n2,F,F,b\n", "the column n may be a rater's or a second id"),
        ("video,ann,bo,clip\n101,S,S,a\n102,F,F,b\n", "the column video may be a rater's or a second id"),
        ("id,ann\n1,S\n2,F\n", "needs 2 to 50 raters"),
        ("id,ann,ann\n1,S,S\n2,F,F\n", "one name twice"),
    ],
)
def test_ratings_that_would_mislead_are_refused(saved, text, cause):
    with pytest.raises(Refusal, match=cause):
        read_labels(saved(text))


def test_scores_keep_their_cohorts_apart_and_may_be_missing(saved):
    file = saved("cohort;id;ann;bo;note\nx;1;1,5;2;late\ny;1;NA;3,25;\n")
    assert read_scores(file) == {
        "x": {"ann": [1.5], "bo": [2]},
        "y": {"ann": [None], "bo": [3.25]},
    }
    with pytest.raises(Refusal, match="row 2, column note: 'late' is not a number"):
        read_scores(file, ["ann", "note"])


def test_a_summary_row_is_not_taken_for_an_item(saved):
    with pytest.raises(Refusal, match="row 4, column id: 'Mean' sums up"):
        read_scores(saved("id,ann,bo\n1,1,2\n2,3,4\nMean,2,3\n"))


def test_one_specimen_may_be_typed_in_several_ways(saved):
    (cohort,) = read_outcomes(saved("arm,outcome,specimen\na,S,1\na\u200b,F,1.0\nA,F,\uff11\n"))
    assert (cohort.arms, cohort.specimens) == (["a"], ["1"])


def test_ticks_out_of_order_are_refused(saved):
    with pytest.raises(Refusal, match=r"row 3.*not after the tick before"):
        read_traces(saved("arm,trial,time_s,m1\na,1,0.1,0\na,1,0.05,12\n"))


def test_a_column_of_missing_specimens_names_none(saved):
    assert read_outcomes(saved("arm,outcome,specimen\na,S,NA\nb,F,NA\n"))[0].specimens == []


def test_categories_agree_when_pandas_saved_one_rater_as_floats(saved):
    labels, _ = read_labels(saved("id,ann,bo\n1,1,1.0\n2,2,2.0\n3,2,NaN\n"))
    assert labels[""] == {"ann": ["1", "2", "2"], "bo": ["1", "2", None]}


def test_a_raters_times_are_not_taken_for_ids(saved):
    file = saved("ann,bo,cy\n1.5,2,3\n1.5,5,6\n")
    with pytest.raises(Refusal, match=r"row 2, column ann: '1\.5' looks like a measurement.*--rater"):
        read_scores(file)
    assert read_scores(file, ["ann", "bo", "cy"])[""] == {"ann": [1.5, 1.5], "bo": [2, 5], "cy": [3, 6]}


def test_the_whole_file_settles_the_decimal_mark_of_every_arm(saved):
    assert read_values(saved("arm\ttime\na\t12,5\nb\t9,125\n"), "time")[""]["b"].tolist() == [9.125]
    with pytest.raises(Refusal, match="'1,250' is ambiguous"):
        read_values(saved("arm;time\na;12.5\nb;1,250\n"), "time")


@pytest.mark.parametrize(
    ("text", "ann"),
    [
        ("ann,bo,ID\n7,2,1\n4.5,5,2\n", [7, 4.5]),
        ("ann,Trial id,bo,note\n7.5,1,2,\n4,2,5,\n", [7.5, 4]),
        ("ann,bo,recording\n7.5,2,a1\n4,5,a2\n", [7.5, 4]),
        (",id,ann,bo\n0,1,7,2\n1,2,4,5\n", [7, 4]),
        ("arm,trial,ann,bo\nx,1,7,2\nx,2,4,5\n", [7, 4]),
        ("recording,trial,ann,bo\na,1,7,2\nb,1,4,5\n", [7, 4]),
    ],
)
def test_the_ids_may_stand_in_any_column_and_are_never_a_rater(saved, text, ann):
    expected = {"": {"ann": ann, "bo": [2, 5]}}
    assert read_scores(saved(text)) == read_scores(saved(text), ["ann", "bo"]) == expected


def test_outcomes_may_come_before_their_ids(saved):
    labels, _ = read_labels(saved("ann,bo,video\nS,F,a.mp4\nS,S,b.mp4\nE,,c.mp4\n"))
    assert labels[""] == {"ann": ["S", "S", "F"], "bo": ["F", "S", None]}


def test_a_file_of_cohorts_alone_has_no_raters(saved):
    with pytest.raises(Refusal, match="only the column cohort"):
        read_labels(saved("cohort\nS\nF\n"), ["cohort"])
