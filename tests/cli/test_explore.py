import json
import re
from xml.etree import ElementTree

import pytest

from support.commands import hotpave, refusal

PROGRAM = """
@total = global i32 0
define i32 @main() {
entry:
  br label %head
head:
  %i = phi i32 [0, %entry], [%next, %join]
  %rest = urem i32 %i, 10
  %is_rare = icmp eq i32 %rest, 0
  br i1 %is_rare, label %"<rare> & \\22odd\\22", label %usual
"<rare> & \\22odd\\22":
  store volatile i32 %i, ptr @total
  br label %join
usual:
  br label %join
join:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 1000
  br i1 %more, label %head, label %exit
exit:
  ret i32 0
}
"""


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explore")
    (folder / "in.ll").write_text(PROGRAM, "utf-8-sig", newline="\r\n")
    printed = hotpave(folder, "profile", "in.ll", "--train", "{bin}", "-o", "before.json").stdout
    report = hotpave(
        folder, "opt", "in.ll", "-p", "superblock", "--profile", "before.json", "-o", "out.ll"
    ).stdout
    return folder, printed, report


def test_profile_prints_counts_and_probabilities(profiled):
    _, printed, _ = profiled
    assert re.search(r"^  head +1000$", printed, re.MULTILINE)
    assert re.search(r"-> usual +900 +0\.900$", printed, re.MULTILINE)


def test_the_transformed_ir_can_be_profiled_again(profiled):
    folder, _, report = profiled
    assert report == "superblock: 1 blocks cloned\n"
    after = json.loads(hotpave(folder, "profile", "out.ll", "--train", "{bin}", "--json").stdout)
    blocks = after["functions"]["main"]["blocks"]
    assert (blocks["join"], blocks["join.clone"]) == (900, 100)


def test_a_profile_of_other_code_is_refused(profiled):
    folder, _, _ = profiled
    arguments = ("opt", "out.ll", "-p", "superblock", "--profile", "before.json", "-o", "x.ll")
    assert "different version of main" in refusal(folder, *arguments)


def test_cfg_draws_heat_traces_and_clones_with_names_as_text(profiled):
    folder, _, _ = profiled
    assert hotpave(folder, "cfg", "out.ll", "--function", "main", "-o", "main.svg").stderr == ""
    picture = ElementTree.parse(folder / "main.svg").getroot()
    texts = [text.strip() for text in picture.itertext()]
    assert {'<rare> & "odd"', "join.clone", "90%"} <= set(texts)
    assert any("trace 1" in text for text in texts)
    assert any(element.get("stroke-dasharray") for element in picture.iter())


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("define i32 @f( {", ("opt", "-p", "superblock", "-o", "x.ll"), "in.ll:1"),
        (
            "define i32 @f() {\n%a = add i32 %a, 1\nret i32 %a\n}",
            ("opt", "-p", "cse", "-o", "x.ll"),
            "not valid IR",
        ),
        (PROGRAM, ("opt", "-p", "superblok", "-o", "x.ll"), "did you mean superblock"),
        (PROGRAM, ("cfg", "--function", "mian", "-o", "x.svg"), "did you mean main"),
        (PROGRAM, ("cfg", "-o", "x.doc"), ".svg"),
        (PROGRAM, ("profile", "--train", "true"), "no workload ran"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, text, arguments, message):
    (tmp_path / "in.ll").write_text(text)
    assert message in refusal(tmp_path, arguments[0], "in.ll", *arguments[1:])
