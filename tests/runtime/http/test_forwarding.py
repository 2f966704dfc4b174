import asyncio
from dataclasses import dataclass

from prometheus_client import CollectorRegistry

from gh_stream.config import Config
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.http import Endpoint, create_app, listening
from gh_stream.runtime.live_results import LiveResults
from tests.support.serve import Evaluator, games, json_lines, means, serving_here
from tests.support.services import eventually

ENDPOINT = Endpoint(port=0, token="secret")
TOKEN = {"Authorization": "Bearer secret"}


@dataclass
class Standby:
    url: str | None = None

    async def aggregator_url(self):
        return self.url


def test_a_process_without_figures_passes_reads_on(tmp_path):
    def check(driver, standby):
        def get(path):
            return standby.request(path, headers=TOKEN)

        assert get("/v1/report").status == 503
        driver.url = standby.url
        assert get("/v1/report").status == 503  # and no loop
        with serving_here(tmp_path, endpoint=ENDPOINT) as active:
            driver.url = active.url
            active.request("/v1/steps", json_lines(games("a b&c", [1]) + games("d", [0])), TOKEN)
            chosen = "/v1/report?agent=a%20b%26c"
            eventually(lambda: means(get(chosen).json(), "win_rate") == {"a b&c": 1})
            assert "gh_stream_score" not in get("/metrics").text
            assert standby.request("/v1/report").status == 401
        gone = get("/v1/report")
        assert (gone.status, gone.headers["Retry-After"]) == (503, "1")

    async def run():
        registry, driver = CollectorRegistry(), Standby()
        app = create_app(LiveResults(Config(), registry), driver, registry, PlainReader(), ENDPOINT)
        async with listening(app, ENDPOINT) as url:
            await asyncio.to_thread(check, driver, Evaluator(url))

    asyncio.run(run())
