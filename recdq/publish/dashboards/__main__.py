from recdq.publish.dashboards import benchmark, difficulty, health, production
from recdq.publish.dashboards.layout import as_json
from recdq.publish.shipped import MONITORING


def generated() -> dict[str, str]:
    """Each file's name and text."""
    dashboards = [each.dashboard() for each in (health, difficulty, benchmark, production)]
    return {f"{dashboard.uid}.json": as_json(dashboard) for dashboard in dashboards}


if __name__ == "__main__":
    for name, text in generated().items():
        (MONITORING / "dashboards" / name).write_text(text, encoding="utf-8")
