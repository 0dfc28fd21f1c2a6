"""Unit tests of the rule file, which promtool runs on made-up hours of traffic."""

import json
from pathlib import Path

from tests.deploy.deployed import output_of

MONITORING = Path(__file__).parents[3] / "monitoring"
RULES = MONITORING / "alerts.yml"
BEFORE, AFTER = 180, 90  # minutes


def scenario(name, before, after, alerts):
    """Traffic changes, and then exactly these alerts fire. A counter is given by its increase in a minute."""
    series = [{"series": key, "values": _values(key, before, after)} for key in before | after]
    firing = 'count by (alertname) (ALERTS{alertstate="firing"}) > bool 0'
    expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts]
    checks = [
        {"expr": firing, "eval_time": f"{BEFORE}m", "exp_samples": []},
        {"expr": firing, "eval_time": f"{BEFORE + AFTER}m", "exp_samples": expected},
    ]
    return {"name": name, "interval": "1m", "input_series": series, "promql_expr_test": checks}


def _values(key, before, after):
    if key.startswith(("aha_model_workers", "aha_candidate_workers")):  # a gauge, absent unless it is given
        return " ".join([str(before.get(key, "_"))] * (BEFORE + 1) + [str(after.get(key, "_"))] * AFTER)
    old, new = before.get(key, 0), after.get(key, 0)
    return f"0+{old:f}x{BEFORE} {old * BEFORE + new:f}+{new:f}x{AFTER}"


def assert_passes(folder, *scenarios):
    path = folder / "scenarios.yml"
    path.write_text(json.dumps({"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": scenarios}))
    assert "SUCCESS" in output_of("promtool", "test", "rules", path)
