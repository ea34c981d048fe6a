"""Seeded random walks through a project's life.

After every step, no row has changed unless a verdict named it, and all that the person has done still holds. After
every command, models/best has changed only if the ledger has an event for that.
"""

import os
import random
import re
import shutil
from contextlib import chdir, suppress

import pytest
from dvc.exceptions import CheckoutError

from dubclf.checking.focus import Focus
from dubclf.checking.web.shapes import JudgeRequest, QueuePosition, Undo
from dubclf.commands.review_web import open_page
from dubclf.pipeline.dvc_file import update_pipeline
from dubclf.pipeline.repro import start_git
from support import ROOT, TOPICS, Project, messages, python
from test_classes import off_subject, paste_aliases
from test_daily import VERDICT_COLUMNS, best, mislabelled, verdicts
from test_hand_work import held_out
from test_history import check_out
from test_pipeline import IDENTITY, dvc_checkout, git, rerun

STEPS = 26
SEEDS = int(os.environ.get("DUBCLF_WALKS", 2))


def bare(text):
    return text.rstrip("?!").lower()


class Walk:
    """A project beside a plain model of it. The model knows a class by its first name, and `names` gives today's."""

    def __init__(self, project, seed):
        self.project = project.set(best={"stack": True, "guard": True}, cv__folds=2, data__labels=["topic"])
        self.chance = random.Random(seed)
        self.names = {topic: topic for topic in TOPICS}
        self.groups = 0
        self.rows = self.new_rows(40)
        self.own_texts = off_subject(2 * STEPS)
        # By text: the label that a verdict gives it, or None if one drops it.
        self.judged = {}
        self.test_rows = {}
        self.twins = set()
        self.commits = 0

    def start(self):
        (self.project / ".dvc").mkdir()
        for name in (".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
            shutil.copyfile(ROOT / name, self.project / name)
        update_pipeline(self.project.root)
        start_git(self.project.root)
        self.write()
        self.commit()

    def new_rows(self, groups):
        """Every other row has a question in the same words beside it."""
        rows = messages(groups, self.groups)
        self.groups += groups
        return rows + [[text + "?", *rest] for text, *rest in rows[::2]]

    def write(self, project=None, rows=None):
        (project or self.project).write([[text, self.names[topic], *rest] for text, topic, *rest in rows or self.rows])

    def outcomes(self):
        path = self.project / ".dubclf/ledger/history.json"
        events = self.project.json(path)["events"] if path.exists() else []
        return [event for event in events if "in_use" in event]

    def watched(self, command):
        model = self.project.snapshot("models/best")
        outcomes = self.outcomes()
        result = command()
        if self.project.snapshot("models/best") != model:
            assert self.outcomes()[-1]["in_use"]["key"] == self.project.json("models/best/release.json")["key"]
            assert len(self.outcomes()) > len(outcomes) or not model
        return result

    def run(self, *arguments):
        return self.watched(lambda: self.project.run(*arguments))

    def correct(self, *rows):
        self.run(*verdicts(self.project, *rows, header=[*VERDICT_COLUMNS, "purpose"]))

    def is_withheld(self, text):
        return bare(text) in {*map(bare, self.test_rows), *self.twins}

    def untouched_rows(self, count):
        rows = [row for row in self.rows if row[0] not in self.judged and not self.is_withheld(row[0])]
        return self.chance.sample(rows, count)

    def commit(self):
        self.watched(lambda: rerun(self.project))
        git(self.project, "add", ".")
        git(self.project, "commit", "--allow-empty", "-m", "Snapshot")
        self.commits += 1

    def snapshot(self):
        batch = self.new_rows(10)
        self.rows += mislabelled(batch) if self.chance.random() < 0.2 else batch
        for text in self.chance.sample(sorted(self.test_rows), min(2, len(self.test_rows))):
            self.twins.add(bare(text) + "ъ")
            self.rows.append([bare(text) + "ъ", self.test_rows[text], "", f"twin{self.groups}"])
        self.chance.shuffle(self.rows)
        self.write()

    def bring_alike_texts(self):
        """The collector writes some judged texts again, in capitals."""
        known = {text for text, *_ in self.rows}
        for text in self.chance.sample(sorted(self.judged), min(3, len(self.judged))):
            if text.upper() not in known:
                known.add(text.upper())
                self.rows.append([text.upper(), self.chance.choice(sorted(TOPICS)), "", "again"])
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

    def judge_in_two_tabs(self):
        [row] = self.untouched_rows(1)
        first, second = self.chance.sample([topic for topic in sorted(TOPICS) if topic != row[1]], 2)
        with chdir(self.project.root), open_page(Focus(lines=str(self.rows.index(row) + 2))) as server:
            page = server.state
            position = QueuePosition(queue=server.first_queue, index=0)

            def fix(label, card):
                return page.judge(
                    JudgeRequest(**dict(position), stamp=card.stamp, verdict="fix", classes=[self.names[label]])
                )

            card = page.show(position).card
            assert card.text == [row[0]]
            fix(first, card)
            refused = fix(second, card)
            assert refused.stale
            self.judged[row[0]] = first
            overruled = fix(second, refused.card)
            if self.chance.random() < 0.5:
                page.undo(Undo(change=overruled.change))
            else:
                self.judged[row[0]] = second

    def add(self):
        text = self.own_texts.pop()
        self.judged[text] = self.chance.choice(sorted(TOPICS))
        self.correct([text, "topic", "add", self.names[self.judged[text]], ""])

    def change_mind(self):
        texts = [text for text in sorted(self.judged) if not self.is_withheld(text)]
        if not texts:
            return
        text = self.chance.choice(texts)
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
        paste_aliases(self.project, self.run("prepare").err)

    def roll_back(self):
        self.watched(lambda: self.project.attempt(self.chance.choice(["rollback", "rollback", "promote"])))
        self.check_the_model_in_use()

    def experiment(self):
        """One with a typo, and one that runs. dvc.lock is older than the model in use."""
        before = self.project.snapshot("models", "reports")
        self.project.refuse("experiment", "-S", "+models.tfidf.C=0.5")
        assert self.project.snapshot("models", "reports") == before
        outcomes = len(self.outcomes())
        self.watched(lambda: python(self.project, "-m", "dubclf", "experiment", "-S", "++models.tfidf.c=2", **IDENTITY))
        assert "found" not in [outcome["event"] for outcome in self.outcomes()[outcomes:]]

    def clean(self):
        self.run("clean")

    def look_at_an_earlier_commit(self):
        """Its model stays in models/best afterwards, or if `clean` has taken it, none does."""
        self.commit()
        git(self.project, "checkout", f"HEAD~{self.chance.randrange(1, self.commits)}")
        with suppress(CheckoutError):
            dvc_checkout(self.project)
        assert self.run("history").out.count("<- in use") == 1
        git(self.project, "checkout", "-")

    def pull_from_a_second_copy(self):
        """Each copy has taken a batch of its own, under one number. This one's is then dropped."""
        other = self.project.copy(self.project.root.with_name(f"other{self.groups}"))
        theirs, ours = self.new_rows(5), self.new_rows(5)
        self.write(other, self.rows + theirs)
        other.run("train")
        self.write(rows=self.rows + ours)
        self.run("train")
        check_out(self.project, other.root)
        self.rows += theirs + ours
        self.write()
        [number] = re.findall(r"is now batch (\d+)", self.run("train").err)
        self.run("correct", "--drop-batch", number)
        self.judged |= dict.fromkeys(text for text, *_ in ours)

    def clone(self):
        """It has what git and DVC carry, and runs once before the hand work is brought over."""
        source = self.project
        self.project = Project(source.copy(source.root.with_name(source.root.name + "c")).root)
        shutil.rmtree(self.project / ".dubclf")
        shutil.rmtree(self.project / "data/checked")
        said = self.run("prepare").err
        assert (f"test rows: {len(self.test_rows)})" in said) == bool(self.judged or self.test_rows)
        assert not any(self.is_withheld(row["text"]) for row in self.project.table())
        shutil.copytree(source / "data/checked", self.project / "data/checked", dirs_exist_ok=True)

    def check_the_hand_work(self):
        expected = {text: topic for text, topic, *_ in self.rows} | self.judged
        labels = {text: self.names[topic] for text, topic in expected.items() if topic and not self.is_withheld(text)}
        assert {row["text"]: row["label.topic"] for row in self.project.table()} == labels
        if self.test_rows:
            assert held_out(self.project) == {text: self.names[topic] for text, topic in self.test_rows.items()}

    def check_the_model_in_use(self):
        release = self.project.json("models/best/release.json")
        [listed] = [line for line in self.project.run("history").out.splitlines() if "<- in use" in line]
        assert f"{release['scores']['score']:.3f}" in listed
        assert str(release["about"]["rows"]) in listed.split()
        assert best(self.project)["in_use"]["score"] == release["scores"]["score"]
        assert best(self.project)["in_use"]["rows"] == release["about"]["rows"]
        is_latest = release["key"] == self.project.json("reports/ranking/ranking.json")["key"]
        says_otherwise = re.search(
            "held back|rolled back", self.project.text("reports/summary.md").partition("\n## ")[0]
        )
        assert (best(self.project)["held_back"] is None) == is_latest
        assert (says_otherwise is None) == is_latest


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_walk_changes_a_row_or_the_model_in_use_unasked(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    (tmp_path / "p").mkdir()
    walk = Walk(Project(tmp_path / "p"), seed)
    walk.start()
    hand_work = [walk.judge, walk.judge_in_two_tabs, walk.add, walk.change_mind, walk.make_test_rows]
    usual = [*hand_work, walk.snapshot, walk.bring_alike_texts, walk.rename, walk.roll_back]
    steps = [*usual, walk.clone, walk.clean, walk.look_at_an_earlier_commit, walk.pull_from_a_second_copy]
    steps += [walk.clone, walk.look_at_an_earlier_commit, walk.experiment]
    steps += walk.chance.choices(usual, k=STEPS - len(steps))
    walk.chance.shuffle(steps)
    for step in steps:
        print(step.__name__)
        step()
        assert "Warning" not in walk.run("train").err
        walk.check_the_hand_work()
        walk.check_the_model_in_use()
