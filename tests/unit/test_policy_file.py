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
