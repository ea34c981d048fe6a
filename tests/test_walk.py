"""Seeded random walks through a project's life. After every step, what the person has done must all still hold."""

import random
import re
import shutil

import pytest

from support import TOPICS, Project, messages
from test_classes import off_subject, paste_aliases
from test_daily import VERDICT_COLUMNS, best, mislabelled, verdicts
from test_hand_work import held_out

STEPS = 20


class Walk:
    """A project beside a plain model of it. The model knows a class by its first name, and `names` gives today's."""

    def __init__(self, project, seed):
        self.project = project.set(best={"stack": True, "guard": True}, cv__folds=2, data__labels=["topic"])
        self.chance = random.Random(seed)
        self.names = {topic: topic for topic in TOPICS}
        self.rows = messages(40)
        self.groups = 40
        self.own_texts = off_subject(2 * STEPS)
        # By text: the label that a verdict gives it, or None if one drops it.
        self.judged = {}
        self.test_rows = {}
        self.twins = set()

    def write(self):
        self.project.write([[text, self.names[topic], *rest] for text, topic, *rest in self.rows])

    def correct(self, *rows):
        self.project.run(*verdicts(self.project, *rows, header=[*VERDICT_COLUMNS, "purpose"]))

    def untouched_rows(self, count):
        touched = {*self.judged, *self.test_rows, *self.twins}
        return self.chance.sample([row for row in self.rows if row[0] not in touched], count)

    def snapshot(self):
        batch = messages(10, self.groups)
        self.groups += 10
        self.rows += mislabelled(batch) if self.chance.random() < 0.2 else batch
        for text in self.chance.sample(sorted(self.test_rows), min(2, len(self.test_rows))):
            self.twins.add(text + "ъ")
            self.rows.append([text + "ъ", self.test_rows[text], "", f"twin{self.groups}"])
        self.chance.shuffle(self.rows)
        self.write()

    def judge(self):
        fixed, kept, dropped = self.untouched_rows(3)
        label = self.chance.choice(sorted(TOPICS))
        self.judged |= {fixed[0]: label, kept[0]: kept[1], dropped[0]: None}
        self.correct(
            [fixed[0], "topic", "fix", self.names[label], ""],
            [kept[0], "topic", "keep", self.names[kept[1]], ""],
            [dropped[0], "", "drop", self.names[dropped[1]], ""],
        )

    def add(self):
        text = self.own_texts.pop()
        self.judged[text] = self.chance.choice(sorted(TOPICS))
        self.correct([text, "topic", "add", self.names[self.judged[text]], ""])

    def change_mind(self):
        if not self.judged:
            return
        text = self.chance.choice(sorted(self.judged))
        if self.chance.random() < 0.5:
            self.judged[text] = self.chance.choice(sorted(TOPICS))
            self.correct([text, "topic", "fix", self.names[self.judged[text]], ""])
        else:
            del self.judged[text]
            self.correct([text, "topic", "undo", "", ""], [text, "", "undo", "", ""])

    def make_test_rows(self):
        chosen = {text: topic for text, topic, *_ in self.untouched_rows(5)}
        self.test_rows |= chosen
        self.correct(*([text, "topic", "", self.names[topic], "test"] for text, topic in chosen.items()))

    def rename(self):
        self.names[self.chance.choice(sorted(TOPICS))] = f"класс {self.chance.randrange(10**6)}"
        self.write()
        paste_aliases(self.project, self.project.run("prepare").err)

    def roll_back(self):
        self.project.attempt(self.chance.choice(["rollback", "rollback", "promote"]))
        self.check_the_model_in_use()

    def clone(self):
        """It has what git and DVC carry, and runs once before the hand work is brought over."""
        source = self.project
        self.project = Project(source.copy(source.root.with_name(source.root.name + "c")).root)
        shutil.rmtree(self.project / ".dubclf")
        shutil.rmtree(self.project / "data/checked")
        said = self.project.run("prepare").err
        assert (f"test rows: {len(self.test_rows)})" in said) == bool(self.judged or self.test_rows)
        self.check_that_no_test_row_trains()
        shutil.copytree(source / "data/checked", self.project / "data/checked", dirs_exist_ok=True)

    def check_the_hand_work(self):
        expected = {text: topic for text, topic, *_ in self.rows} | self.judged
        withheld = self.test_rows.keys() | self.twins
        labels = {text: self.names[topic] for text, topic in expected.items() if topic and text not in withheld}
        assert {row["text"]: row["label.topic"] for row in self.project.table()} == labels
        if self.test_rows:
            assert held_out(self.project) == {text: self.names[topic] for text, topic in self.test_rows.items()}

    def check_that_no_test_row_trains(self):
        assert {row["text"] for row in self.project.table()}.isdisjoint(self.test_rows.keys() | self.twins)

    def check_the_model_in_use(self):
        release = self.project.json("models/best/release.json")
        [listed] = [line for line in self.project.run("history").out.splitlines() if "in use" in line]
        assert f"{release['scores']['score']:.3f}" in listed
        assert str(release["about"]["rows"]) in listed.split()
        assert best(self.project)["in_use"]["score"] == release["scores"]["score"]
        assert best(self.project)["in_use"]["rows"] == release["about"]["rows"]
        is_latest = release["key"] == self.project.json("reports/ranking/ranking.json")["key"]
        says_otherwise = re.search("held back|rolled back", self.project.text("reports/summary.md")[:600])
        assert (best(self.project)["held_back"] is None, says_otherwise is None) == (is_latest, is_latest)


@pytest.mark.parametrize("seed", range(2))
def test_no_walk_loses_a_verdict_trains_on_a_test_row_or_muddles_the_model_in_use(tmp_path, seed):
    (tmp_path / "p").mkdir()
    walk = Walk(Project(tmp_path / "p"), seed)
    walk.write()
    walk.project.run("train")
    kinds = [walk.snapshot, walk.judge, walk.add, walk.change_mind, walk.make_test_rows, walk.rename, walk.roll_back]
    steps = [*kinds, walk.clone] * 2
    steps += walk.chance.choices(kinds, k=STEPS - len(steps))
    walk.chance.shuffle(steps)
    for step in steps:
        print(step.__name__)
        step()
        assert "Warning" not in walk.project.run("train").err
        walk.check_the_hand_work()
        walk.check_the_model_in_use()
