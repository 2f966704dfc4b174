"""Play to send to a page, and questions to ask of one in a browser."""

import json
import random

from playwright.sync_api import Error

from tests.support.play import episode
from tests.support.serve import games
from tests.support.services import eventually

SCRIPT = "<script>alert(1)</script>"
HISTORY = "/v1/history?game=default&agent=a&horizon=long&metric=win_rate"
PHONE = {"width": 360, "height": 700}
_CUT_OFF = """[...document.querySelectorAll("html, .card, .scroll")]
    .filter(box => box.checkVisibility() && box.scrollWidth > box.clientWidth + 1)
    .map(box => box.closest("[id]")?.id ?? box.nodeName)"""


def cut_off(page):
    """The ids of the parts that are wider than their room, with every fold open."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page.evaluate(_CUT_OFF)


def texts(page, selector):
    found = f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.innerText)"
    try:
        shown = page.evaluate(f"document.readyState === 'loading' ? null : {found}")
    except Error as error:  # the page was being left
        raise AssertionError(error) from None
    assert shown is not None, "only a part of the page has come"
    return shown


def shows(page, selector, text):
    """Wait for a refresh that has this text there."""

    def check():
        shown = " ".join(texts(page, selector))
        assert text in shown, shown
        return True

    eventually(check)


def click(locator):
    """Click, and wait for the whole of any page that this leads to."""
    locator.click()
    locator.page.wait_for_load_state()


def ranked(page):
    return texts(page, ".ranking tbody th a")


def duels(game, winner, loser, matches, first=0):
    return [
        step | {"game": game, "opponent": other}
        for m in range(first, first + matches)
        for agent, other, outcome in ((winner, loser, "win"), (loser, winner, "loss"))
        for step in episode(
            f"{winner[:9]}-{loser[:9]}-{m}", outcome=outcome, agent=agent, reward=[m, 1], first=7
        )
    ]


def wins(share, matches, seed=0):
    """So many of them won, exactly, in a random order."""
    results = [at < share * matches for at in range(matches)]
    random.Random(seed).shuffle(results)
    return results


def play(evaluator, *shares, first=0):
    """A hundred matches for each share of wins, and a point of history for each hundred."""
    for at, share in enumerate(shares, first // 100):
        evaluator.post(games("a", wins(share, 100, seed=at), first=100 * at))
        evaluator.report(episodes=100 * (at + 1))
