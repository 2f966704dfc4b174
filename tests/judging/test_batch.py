import pytest

from gh_stream.errors import ConfigError
from gh_stream.judging.finished_logs import judge_all
from tests.support.fake_judge import HANG, FakeJudge, review, said, scored, status


def test_the_calls_are_announced_and_a_second_run_makes_none(server, configure, capsys):
    same = {"choice": "Ann votes for Cy."}
    reviews = [review(0), review(1, **same), review(2, True, **same), review(3, True, **same)]
    announced = []
    server.script(lambda _: announced.append(capsys.readouterr()) or scored(80))

    first = judge_all(reviews, configure())
    # Two distinct prompts at tier 2, and two panels that share nothing.
    assert "will make 8 calls" in announced[0].err
    assert announced[0].out == ""
    assert [verdict.decision for verdict in first] == [each.decision for each in reviews]
    assert len(server.requests) == 8

    assert judge_all(reviews, configure()) == first
    assert "will make 0 calls" in capsys.readouterr().err
    assert len(server.requests) == 8


def test_a_failure_is_replayed_but_not_passed_to_another_decision(server, configure):
    server.script(said("No."))
    failed, other = (review(number, choice="the same") for number in range(2))
    judge_all([failed], configure())

    assert [each.light_score for each in judge_all([failed, other], configure())] == [None, 0.8]
    assert len(server.requests) == 2


def test_a_larger_budget_pays_only_for_what_is_new(server, configure):
    sampled = review()
    sampled.light_chance = 0.05
    judge_all([sampled], configure())
    [verdict] = judge_all([review(panel=True)], configure())

    assert (verdict.light_chance, len(server.requests)) == (1, 4)


def test_servers_models_settings_and_prompts_never_share_an_answer(server, configure):
    judge_all([review()], configure())
    server.default = scored(30)
    with FakeJudge(scored(30)) as second:
        for change in ({"url": second.url}, {"model": "big"}, {"extra_body": {"seed": 1}}):
            assert judge_all([review()], configure(**change))[0].light_score == 0.3
    assert judge_all([review(choice="edited")], configure())[0].light_score == 0.3
    assert judge_all([review()], configure(url=f"{server.url}/"))[0].light_score == 0.8


def test_the_store_is_in_the_users_cache_folder_by_default(configure, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    judge_all([review()], configure(cache=None))
    assert (tmp_path / "gh-stream" / "verdicts.sqlite").exists()


def test_it_gives_up_on_a_dead_server_with_the_verdicts_it_has(server, configure, caplog):
    reviews = [review(number) for number in range(20)]
    judge_all(reviews[-2:], configure())
    server.down()

    kept = judge_all(reviews, configure(), patience_seconds=0.1)
    assert [verdict.decision.id for verdict in kept] == ["decision-18", "decision-19"]
    assert "gave up with 18 of 20 decisions still queued" in caplog.text


@pytest.mark.parametrize("fault", [HANG, status(500), status(429, retry_after=86_400)])
def test_it_gives_up_on_a_server_that_never_answers(server, configure, caplog, fault):
    server.default = fault
    assert judge_all([review()], configure(timeout_seconds=0.3), patience_seconds=0.1) == []
    assert "gave up" in caplog.text


def test_a_rate_limit_gets_more_patience_than_an_outage(server, configure):
    server.script(*[status(429, retry_after=0.1)] * 2)
    assert len(judge_all([review()], configure(), patience_seconds=0.01)) == 1


@pytest.mark.parametrize("code", [400, 401, 403, 404])
def test_a_wrong_key_or_model_is_an_error_and_burns_nothing(server, configure, code):
    reviews = [review(number) for number in range(20)]
    server.default = status(code, "no such model")
    with pytest.raises(ConfigError, match=f"GH_STREAM_JUDGE_API_KEY.*{code}.*no such model"):
        judge_all(reviews, configure(concurrency=1))
    assert len(server.requests) <= 4

    server.default = scored(80)
    assert [verdict.light_score for verdict in judge_all(reviews, configure())] == [0.8] * 20
