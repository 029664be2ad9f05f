import tomllib

from packaging.requirements import Requirement

from tests.deploy.processes import REPOSITORY


def test_an_airflow_that_cannot_serialise_our_pandas_is_not_accepted():
    """recdq brings pandas 3, whose frames Airflow 3.3.0 cannot pass between users' own tasks."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    (airflow,) = map(Requirement, project["optional-dependencies"]["airflow"])
    assert [*airflow.specifier.filter(["3.3.0", "3.3.1"])] == ["3.3.1"]
