import httpx
import pytest
from fastapi import FastAPI

from app.demo import add_demo
from ranker.errors import AhaError
from tests.service import running_service


def get(url, **options):
    return httpx.get(url, trust_env=False, **options)


def test_without_the_setting_there_is_no_page(demo_folder):
    with running_service(demo_folder / "models") as service:
        for path in ("/", "/demo", "/demo/visit.js", "/demo/catalogue.json"):
            assert get(service.url + path).status_code == 404


@pytest.mark.parametrize("path", ["/", "/demo/", "/demo"])
def test_the_page_comes_with_a_strict_policy(demo_url, path):
    page = get(demo_url + path, follow_redirects=True)
    policy = page.headers["content-security-policy"]
    assert page.url.path == "/demo" and "Simulated" in page.text
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


@pytest.mark.parametrize("name", ["routes.py", "..%2Froutes.py", "nothing.js"])
def test_only_the_pages_own_files_are_served(demo_url, name):
    assert get(f"{demo_url}/demo/{name}").status_code == 404


def test_the_page_is_left_out_of_the_api_description(demo_url):
    paths = get(f"{demo_url}/openapi.json").json()["paths"]
    assert "/rank" in paths
    assert not [path for path in paths if path == "/" or "demo" in path]


@pytest.mark.parametrize("content", [None, "not JSON", '{"format": 2}'])
def test_a_missing_or_foreign_catalogue_is_refused_with_the_fix(tmp_path, content):
    if content:
        (tmp_path / "catalogue.json").write_text(content)
    with pytest.raises(AhaError, match="aha demo --no-serve"):
        add_demo(FastAPI(), tmp_path / "catalogue.json")
