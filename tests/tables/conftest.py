"""Commands that are run on a frame."""

import json

import pytest


@pytest.fixture
def train(run):
    """Trains on a frame, and gives the summary. Every warning must have been printed."""

    def train(frame, options=""):
        frame.to_csv("data.csv", index=False)
        out, err = run(f"train data.csv -o model --json {options}")
        summary = json.loads(out)
        assert all(f"warning: {each['message']}" in err for each in summary["cautions"])
        return summary

    return train


@pytest.fixture
def evaluate(run):
    def evaluate(frame):
        frame.to_csv("test.csv", index=False)
        return json.loads(run("evaluate model test.csv --json")[0])

    return evaluate
