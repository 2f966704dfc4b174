import asyncio
from types import SimpleNamespace

from prometheus_client import CollectorRegistry

from gh_stream.config import Config
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.http import Endpoint, create_app, listening
from gh_stream.runtime.live_results import LiveResults
from tests.support.serve import Evaluator, games, serving_here
from tests.support.services import eventually


def test_the_page_and_its_files_come_through_a_process_that_passes_reads_on(tmp_path):
    def check(standby):
        eventually(lambda: "<h1>a&amp;b</h1>" in standby.request("/?agent=a%26b").text)
        for name, kind in (("style.css", "text/css"), ("live.js", "text/javascript")):
            assert standby.request(f"/static/{name}").headers.get_content_type() == kind
        assert standby.request("/static/icon.svg").status == 404

    async def run(active):
        driver = SimpleNamespace(aggregator_url=lambda: asyncio.sleep(0, active.url))
        registry, endpoint = CollectorRegistry(), Endpoint(port=0)
        app = create_app(LiveResults(Config(), registry), driver, registry, PlainReader(), endpoint)
        async with listening(app, endpoint) as url:
            await asyncio.to_thread(check, Evaluator(url))

    with serving_here(tmp_path) as active:
        active.post(games("a&b", [1]))
        asyncio.run(run(active))
