import gh_stream


def test_go_games_are_read_by_the_example_source(tmp_path):
    games = ["PB[a]PW[b]RE[B+R]", "PB[b]PW[a]RE[W+2.5]", "PB[a]PW[b]RE[0]", "PB[a]PW[b]RE[?]", ""]
    for number, tags in enumerate(games):
        (tmp_path / f"{number}.sgf").write_text(f"(;GM[1]SZ[9]{tags};B[ee];W[cc])")
    result = gh_stream.evaluate(tmp_path, source="examples.sgf_source:SgfSource")
    scores = {
        row.agent: row.mean
        for row in result.full.report.rows
        if row.metric == "match_score" and row.is_overall
    }
    assert scores == {"a": 2.5 / 3, "b": 0.5 / 3}
    assert any("3.sgf game 1 has no result" in warning for warning in result.warnings)
    assert any("4.sgf: game 1 does not name" in warning for warning in result.warnings)


def test_a_file_may_hold_many_games(tmp_path):
    won = "(;PB[Réti]PW[b]RE[B+R]C[not (;PB\\[x\\] :-)];B[ee](;W[cc])(;W[dd]))\n"
    (tmp_path / "all.sgfs").write_text(won * 4 + "(;PB[Réti]PW[b]RE[W+R])", "latin-1")
    found = gh_stream.evaluate(tmp_path, source="examples.sgf_source:SgfSource", encoding="latin-1")
    row = next(r for r in found.full.report.rows if (r.agent, r.metric) == ("Réti", "win_rate"))
    assert (row.mean, row.matches) == (0.8, 5)
