import re

import yaml

from app.metrics import Board
from tests.app.health.promtool import MONITORING, RULES, assert_passes, scenario
from tests.deploy.deployed import output_of

HEALTHY = {
    'aha_model_workers{version="a"}': 2,
    'aha_lists_total{arm="current"}': 100,
    'aha_lists_total{arm="candidate"}': 20,
    'aha_lists_total{arm="given"}': 1,
    'aha_clickouts_total{arm="current"}': 30,
    'aha_clickouts_total{arm="candidate"}': 5,
    'aha_clickouts_total{arm="given"}': 1,  # the best rate, but of too few clicks to go by
    "aha_events_total": 500,
    "aha_hotels_total": 3000,
    "aha_unknown_hotels_total": 100,
    'aha_request_seconds_bucket{route="/rank",le="0.025"}': 121,
    'aha_request_seconds_bucket{route="/rank",le="0.05"}': 121,
    'aha_request_seconds_bucket{route="/rank",le="+Inf"}': 121,
    'aha_input_values_total{input="fields.km"}': 100,
    'aha_input_unknown_total{input="fields.km"}': 60,  # it has always been sparse
    'aha_input_percentiles_total{input="fields.km"}': 22,
}
FAULTS = {
    "AhaInputDrifted": {'aha_input_percentiles_total{input="fields.km"}': 4},
    "AhaInputWentMissing": {
        'aha_input_unknown_total{input="fields.km"}': 100,
        'aha_input_percentiles_total{input="fields.km"}': 0,
    },
    "AhaClicksFell": {'aha_clickouts_total{arm="current"}': 15, 'aha_clickouts_total{arm="candidate"}': 3},
    "AhaBundleIsBehind": {'aha_clickouts_total{arm="candidate"}': 3},
    "AhaBundleIsStale": {"aha_unknown_hotels_total": 3000},
    "AhaRankingsDegraded": {'aha_degraded_total{cause="unavailable"}': 2},
    "AhaRankingsSlow": {'aha_request_seconds_bucket{route="/rank",le="0.025"}': 110},
    "AhaEventsRefused": {'aha_refused_events_total{cause="timestamp"}': 1},
    "AhaRequestsTurnedAway": {'aha_requests_total{route="/events",status="401"}': 1},
    "AhaEventsNameNoHotel": {"aha_no_reference_total": 10},
    "AhaKafkaFails": {'aha_kafka_faults_total{cause="kafka"}': 1},
    "AhaJournalFails": {'aha_journal_failures_total{kind="rank"}': 1},
    "AhaIsDown": {'aha_model_workers{version="a"}': "_"},
    "AhaFaults": {'aha_requests_total{route="/rank",status="500"}': 1},
    "AhaOverloaded": {"aha_shed_total": 1},
    "AhaWorkersDie": {"aha_worker_restarts_total": 1},
    "AhaLogsLost": {"aha_log_dropped_total": 1},
    "AhaBundleRefused": {"aha_refused_bundles_total": 1},
    "AhaCatalogueFails": {'aha_catalogue_faults_total{kind="behind"}': 1},
    "AhaBundleLost": {'aha_model_workers{version="a"}': "_", 'aha_model_workers{version="rule"}': 2},
    "AhaWorkersDisagree": {'aha_model_workers{version="b"}': 1},
    "AhaNoCandidate": {"aha_no_candidate_total": 1},
}


def test_promtool_accepts_the_rules():
    assert "SUCCESS" in output_of("promtool", "check", "rules", RULES)


def test_each_alert_fires_on_its_fault_and_on_no_other(tmp_path):
    groups = yaml.safe_load(RULES.read_text())["groups"]
    assert {rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule} == set(FAULTS)
    faults = (scenario(alert, HEALTHY, HEALTHY | change, [alert]) for alert, change in FAULTS.items())
    assert_passes(tmp_path, *faults)


def test_a_quiet_night_and_a_site_with_no_bundle_yet_fire_nothing(tmp_path):
    night = {key: value if "workers" in key else value / 50 for key, value in HEALTHY.items()}
    night['aha_clickouts_total{arm="current"}'] = 0.2  # few by chance
    new = {'aha_model_workers{version="rule"}': 1}
    assert_passes(tmp_path, scenario("night", HEALTHY, night, []), scenario("new", new, new, []))


def metrics_named_in(*paths):
    names = (name for path in paths for name in re.findall(r"\baha_\w+", path.read_text()))
    return {re.sub("_(total|sum|count|bucket)$", "", name) for name in names}


def test_the_rules_and_the_dashboard_name_only_our_metrics_and_the_docs_name_them_all():
    ours = {family.name for family in Board(1).collect()}
    assert metrics_named_in(*MONITORING.iterdir()) - ours == set()
    assert ours - metrics_named_in(*MONITORING.parent.glob("docs/*.md")) == set()
