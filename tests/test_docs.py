"""The manual's examples run. Those for Airflow, Docker and Helm have tests of their own."""

import datetime as dt
import json
import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import typer.main
import yaml

from recdq.cli.app import app
from recdq.operations.shop import shop_log
from recdq.settings import Settings, load_settings
from tests.deploy.processes import REPOSITORY
from tests.night.calling import call  # noqa: F401

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *REPOSITORY.glob("docs/*.md")]
COMMANDS = typer.main.get_command(app)
PLACEHOLDERS = {"LOG": "shop", "DIR": "out"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("recdq ")]


def pages(having):
    return pytest.mark.parametrize("page", sorted(filter(having, PAGES)), ids=lambda p: p.name)


@pytest.fixture
def shop(monkeypatch):
    shop_log(dt.date(2025, 3, 1), 31, visitors=60, items=100).to_csv("shop", index=False)
    monkeypatch.setenv("RECDQ_MODELS", "mostpop,ease")
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", "a key that is only used in this test")


def typed(words, call):  # noqa: F811
    """`serve` never returns, so only its flags are checked, by another test."""
    if "ID" in words:
        [incident] = json.loads(call("incidents", "--json"))
        words = [incident["id"] if word == "ID" else word for word in words]
    return "" if words[0] == "serve" else call(*(PLACEHOLDERS.get(word, word) for word in words))


@pages(lambda page: commands(page) and page.name not in ("operating.md", "tutorial.md"))
def test_commands_run_in_the_order_given(page, shop, call):  # noqa: F811
    if page.name == "incidents.md":
        last = pd.read_csv("shop").query("timestamp >= '2025-03-31'")
        last.iloc[::3].to_csv("shop", mode="a", header=False, index=False)
    if commands(page)[0][0] != "init":
        call("init", "shop")
        call("run", "--date", "2025-03-31", "--skip", "structure,benchmark")
    for words in commands(page):
        typed(words, call)
    if page.name == "incidents.md":
        exec(*blocks(page, "python"), names := {})
        assert (len(names["incidents"]), len(names["bad"])) == (1, len(last.iloc[::3]))


def test_the_tutorial_goes_as_it_says(call, monkeypatch):  # noqa: F811
    monkeypatch.setenv("RECDQ_MODELS", "mostpop")
    statuses = []
    for line in "".join(blocks(REPOSITORY / "docs/tutorial.md", "sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*words)
        elif program == "recdq":
            said = typed(words, call)
        else:
            planted = sum(file.read_text().count("sku:") for file in Path("log").iterdir())
            subprocess.run(line, shell=True, check=True)
        if words == ["history"]:
            statuses = [night["status"] for night in json.loads(call("history", "--json"))]
    assert statuses == ["ok"] * 20 + ["drift"] and "mended" in said
    bad, train = (pd.read_parquet(f"{name}.parquet").item_id for name in ("bad", "train"))
    assert bad.str.startswith("sku:").sum() == planted and not train.str.startswith("sku:").any()


@pages(Path.exists)
def test_every_command_and_flag_that_is_named_exists(page):
    inline = [text.split() for text in re.findall(r"`recdq ([a-z][^`]*)`", page.read_text())]
    for name, *words in inline + commands(page):
        command = COMMANDS.commands[name]
        if hasattr(command, "commands") and words:
            command = command.commands[words[0]]
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, (name, words)


def test_the_python_functions_example_runs():
    [example], names = blocks(REPOSITORY / "docs/concepts.md", "python"), {}
    exec(example, names)
    assert len(names["users"]) == 300
    assert len(names["errors"]) == len(names["scores"].interactions) == names["matrix"].nnz


def test_the_saved_model_example_runs(call):  # noqa: F811
    log = shop_log(dt.date(2025, 3, 1), 31, visitors=60, items=100)
    regulars = log["user_id"].value_counts().index[:2]
    log["user_id"] = log["user_id"].replace(dict(zip(regulars, ("17850", "13047"), strict=True)))
    log.to_csv("shop", index=False)
    call("benchmark", "shop", "--out", "out", "--models", "ease", "--recipes", "vanilla")
    [example] = [b for b in blocks(REPOSITORY / "docs/models.md", "python") if "load_model" in b]
    *setup, last = example.replace("path/to/model", "out/models/ease.vanilla").splitlines()
    exec("\n".join(setup), names := {})
    assert eval(last, names)["user"].tolist() == ["17850"] * 10 + ["13047"] * 10


@pages(lambda page: blocks(page, "yaml"))
def test_settings_examples_are_accepted(page):
    for block in blocks(page, "yaml"):
        values = yaml.safe_load(block)
        if {"table", "query"} <= values.keys():  # it shows the two side by side
            del values["query"]
        values = values.get("settings", values)  # Helm's values hold a recdq.yaml
        if values.keys() & {"datasets", *Settings.model_fields}:
            Path("recdq.yaml").write_text(yaml.safe_dump({"log": "shop"} | values))
            for dataset in values.get("datasets", [None]):
                assert load_settings(Path("recdq.yaml"), dataset).log


@pages(Path.exists)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
