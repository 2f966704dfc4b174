"""What the live page does as time passes, and as things go wrong."""

import shlex
import subprocess
import sys

import pytest

from gh_stream.outputs import health
from gh_stream.runtime.http import Endpoint
from scripts.kafka import free_port
from tests.support.pages import HISTORY, click, cut_off, duels, play, ranked, shows, texts
from tests.support.serve import Evaluator, games, serving_here
from tests.support.services import eventually, require_program, run_cli, running

PROXY = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server { listen 127.0.0.1:PORT; location /tools/eval/ { proxy_pass URL/; } }
}
"""


def test_curves_and_a_drop_outlast_their_matches_and_a_restart(page, tmp_path):
    config = {"rolling_matches": 100, "limits": {"kept_matches": 400}}
    with serving_here(tmp_path, config) as evaluator:
        play(evaluator, 0.9, 0.9, 0.1)
        assert evaluator.resting_on(300, "/v1/timeline")["timeline"]
        play(evaluator, *[0.1] * 4, first=300)
        drops = evaluator.resting_on(700, "/v1/comparisons")["drops"]
        assert [drop["active"] for drop in drops] == [True]
        points = evaluator.get(HISTORY)["points"]
        assert (points[0]["mean"], points[-1]["mean"]) == pytest.approx((0.9, 0.1))
        assert points[0]["ci"] == pytest.approx([0.8256, 0.9448], abs=1e-4)  # Wilson's
        assert evaluator.request("/v1/history?agent=a").status == 400

    with serving_here(tmp_path, config) as evaluator:
        assert evaluator.get(HISTORY)["points"] == points
        page.goto(evaluator.url)
        assert page.locator("h1").inner_text().startswith("a got worse")
        assert " UTC" in page.locator(".notice.bad").inner_text()
        click(page.locator("#range").get_by_text("1h"))
        assert page.locator("#range [aria-current]").inner_text() == "1h"
        card = page.locator(".cards .card", has_text="match_score")
        assert card.locator(".chart .mark.bad").count() == 1

        play(evaluator, 0.9, first=700)
        shows(page, "#timeline", "That is over.")
        assert page.locator(".notice.bad").count() == 0


def test_rejections_give_their_reason_and_a_command_that_works_and_pass(
    page, tmp_path, monkeypatch
):
    monkeypatch.setattr(health, "RECENT_SECONDS", 0)
    with serving_here(tmp_path / "my runs") as evaluator:
        reason = evaluator.post([{"step_id": 0, "reward": 1}] * 3)["reasons"][0]["reason"]
        evaluator.report(rejected=3)
        page.goto(evaluator.url)
        assert page.locator("h1").inner_text() == "Every record so far was rejected"
        assert page.locator(".status").inner_text() == "3 rejected"
        assert "Send it some play" not in page.content()

        evaluator.post(games("a", [1]))
        shows(page, ".status", "Data is sound")
        incident = page.locator(".incident")
        assert "UTC" in incident.inner_text() and reason.replace("`", "") in incident.inner_text()
        command = shlex.split(incident.locator("pre").inner_text())
        assert run_cli(*command[1:]).stdout.count(reason) == 3


def test_the_empty_page_can_be_copied_from_and_goes_on_while_text_is_selected(page, tmp_path):
    require_program("curl")
    page.context.grant_permissions(["clipboard-read"])
    with serving_here(tmp_path) as evaluator:
        page.goto(evaluator.url)
        python, _, curl = page.locator("#empty pre").all_inner_texts()
        click(page.get_by_role("button", name="Copy").last)
        assert page.evaluate("navigator.clipboard.readText()") == curl
        assert page.evaluate("getSelection().toString()") == curl
        subprocess.run(["sh", "-c", curl], check=True, capture_output=True)
        shows(page, "h1", "default: episode_return 1.000")

        subprocess.run([sys.executable, "-c", python], check=True)
        shows(page, "header nav", "chess")
        assert page.locator("header [aria-current]").inner_text() == "default"
        page.locator("h1").select_text()
        assert page.locator("#unreachable").is_hidden()
    shows(page, "#unreachable", "does not answer")
    assert page.locator(".status").is_hidden()


@pytest.mark.parametrize("kind", ["page", "firefox"])
def test_what_is_open_or_focused_stays_so_behind_a_path_prefix(kind, request, tmp_path):
    page, port = request.getfixturevalue(kind), free_port()
    verdict = """document.querySelector("details[id$='/ann/bo']")"""
    url = f"http://127.0.0.1:{port}/tools/eval"
    nginx = [require_program("nginx", "/usr/sbin/nginx"), "-p", tmp_path, "-c", "n.conf"]
    with serving_here(tmp_path) as evaluator:
        config = PROXY.replace("PORT", str(port)).replace("URL", evaluator.url)
        (tmp_path / "n.conf").write_text(config)
        with running([*nginx, "-e", "stderr"], tmp_path / "nginx.log"):
            eventually(lambda: Evaluator(url).request("/").status == 200)
            page.goto(f"{url}/")
            assert texts(page, ".origin")[0] == url
            Evaluator(url).post(duels("go", "ann", "bo", 40) + duels("go", "bo", "cy", 40))
            shows(page, "h1", "ann is ahead of bo")
            page.evaluate(f"{verdict}.firstElementChild.click()")
            page.evaluate("document.querySelector('.ranking [data-key=cy] a').focus()")

            evaluator.post([s for n in range(5) for s in duels("go", f"new {n}", "ann", 40)])
            eventually(lambda: ranked(page)[5:] == ["ann", "bo", "cy"])
            assert page.evaluate("document.activeElement.textContent") == "cy"
            assert page.evaluate(f"{verdict}.open")

            page.evaluate("document.activeElement.click()")
            shows(page, "h1", "cy")
            assert page.evaluate("location.href").startswith(f"{url}/?")
            page.evaluate("history.back()")
            shows(page, ".ranking .heading", "8 agents")
            eventually(lambda: page.evaluate(f"{verdict}?.open"))
            assert cut_off(page) == []


def test_an_unknown_name_is_said_to_be_unknown_until_it_arrives(page, tmp_path):
    with serving_here(tmp_path) as evaluator:
        play(evaluator, 0.5)
        for query, said in (
            ("game=chess", "There is no game named chess"),
            ("agent=a&horizon=long&metric=wins", "a has no figure for long wins"),
            ("agent=b", "default has no agent named b"),
        ):
            assert page.goto(f"{evaluator.url}/?{query}").status == 404
            assert page.locator("h1").inner_text() == said
        evaluator.post(games("b", [1]))
        eventually(lambda: page.locator("h1").inner_text() == "b")


def test_a_changed_token_is_no_outage(page, tmp_path):
    port = free_port()
    page.set_extra_http_headers({"Authorization": "Bearer old"})
    with serving_here(tmp_path, endpoint=Endpoint(port=port, token="old")) as evaluator:
        page.goto(evaluator.url)
    with serving_here(tmp_path, endpoint=Endpoint(port=port, token="new")):
        shows(page, "#unreachable", "no longer takes this page's token")
