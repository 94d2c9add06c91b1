"""Policy files as people write and save them."""

import pytest

from sayso import Rule, SaysoError
from sayso.domain.rules import policy_text

SMALL = Rule("small", 'tool == "refund" && args.cents <= 100', "approve")


LARGE = Rule("large", 'tool == "refund" && args.cents > 1000', "review", 2, ["Finance"], 60)


NEVER = Rule("never", 'tool == "drop"', "reject", message="Not in production.")


FILE = """\
rules:
  - name: small
    when: tool == "refund" && args.cents <= 1000
    action: approve
  - name: rest
    when: true
    action: review
    quorum: 2
    groups: [finance, no]
"""


def read(content):
    return policy_text.read(content, "policy.yaml")


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + FILE.replace("\n", "  \r\n"),
        FILE.encode("utf-16"),
        "---\n# ours\n"
        + FILE.replace("action: approve", "Action: ' APPROVE '").replace("true", "True"),
        FILE.replace("[finance, no]", "finance, no").replace("2", '"2"') + "    message:\n\n",
        FILE.removeprefix("rules:\n").replace("when: tool", "when: >\n      tool"),
    ],
)
def test_a_policy_file_as_people_save_it_reads_the_same(variant):
    small = Rule("small", 'tool == "refund" && args.cents <= 1000', "approve")
    assert (
        read(variant) == read(FILE) == [small, Rule("rest", "true", "review", 2, ["finance", "no"])]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "rules: \\[\\]"),
        (FILE + "    quorum: 1\n", "line 10 gives `quorum` a second time"),
        (FILE.replace("when: true", "when: ! args.safe"), "line 6 .* quotes"),
        (FILE.replace("quorum", "quorom"), "rule 'rest'.*quorom"),
        (FILE.replace("  - name: rest", "\t- name: rest"), "indent with spaces"),
    ],
)
def test_an_ambiguous_policy_file_gets_a_message(content, cause):
    with pytest.raises(SaysoError, match=cause):
        read(content)


@pytest.mark.parametrize("start", [">\n      ", ">-\n      ", ""])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_comment_may_not_take_in_the_next_line_of_a_condition(start, line_end):
    when = f'when: {start}tool == "refund"  // only these\n      && args.cents <= 1000'
    text = FILE.replace('when: tool == "refund" && args.cents <= 1000', when)
    with pytest.raises(SaysoError, match=r"line 3 .* `when: \|`"):
        read(text.replace("\n", line_end).encode())


@pytest.mark.parametrize(
    "when",
    [
        '|\n      tool == "refund"  // only these\n      && args.cents <= 1000',
        '>\n      tool == "refund"\n      && args.cents <= 1000  // ten dollars',
        '>\n      args.url == "https://a.example"\n      && args.cents <= 1000',
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_slashes_that_hide_nothing_are_read(when, line_end):
    text = FILE.replace('tool == "refund" && args.cents <= 1000', when).replace("\n", line_end)
    assert "args.cents <= 1000" in read(text)[0].when


@pytest.mark.parametrize(
    "field", ["slack: #acme", "editable: #cents", "escalate:\n      groups: #b"]
)
def test_a_name_that_yaml_takes_for_a_comment_is_not_dropped(field):
    with pytest.raises(SaysoError, match=r"If you mean #\w+, put it in quotes"):
        read(f"{FILE}    {field}\n")
    assert read(f"{FILE}    slack:  # none yet\n") == read(FILE)


@pytest.mark.parametrize(
    "when", ["tool == 'a' // don't\n&& args.b", f"tool == 'a' // {'long && wrapped ' * 20}x"]
)
def test_a_written_condition_with_a_comment_reads_back(when):
    rules = [Rule("one", when, "review")]
    assert read(policy_text.written(rules)) == rules


def test_a_comment_may_not_take_in_a_line_that_a_backslash_joins_to_it():
    text = r"""
    rules:
      - name: small refunds
        action: approve
        when: "tool == 'refund' // small ones\
          && args.cents < 500"
    """
    with pytest.raises(SaysoError, match="joined into one"):
        policy_text.read(text, "policy.yaml")
