"""Classes that are started, renamed, merged and split, with hand work in place."""

from support import messages
from test_daily import recorded, verdicts
from test_prepare import labels_of


def test_a_new_class_must_be_announced_once(project):
    first, second = (row[0] for row in messages()[:2])
    command = verdicts(project, [first, "topic", "fix", "жалоба"])
    assert "--new-class" in project.refuse(*command)
    assert "has no class 'жалоба'" in project.refuse(*command, "--new-class", "жалобы")
    project.run(*command, "--new-class", "Жалоба")
    project.run(*verdicts(project, [second, "topic", "fix", "ЖАЛОБА"]))
    assert [row[3:] for row in recorded(project)] == [["Жалоба", "yes"]] * 2
    project.run("prepare")
    assert labels_of(project, first) == labels_of(project, second) == ["Жалоба"]
