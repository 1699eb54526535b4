from signoff_console.tui.watchlist import Watchlist


def test_a_watched_market_keeps_its_place_under_a_new_symbol(tmp_path):
    watchlist = Watchlist(tmp_path / "watchlist.json")
    for instrument_id in (1, 2, 3):
        watchlist.toggle("server", instrument_id)
    watchlist.follow("server", 1, 9)
    watchlist.follow("server", 3, 2)
    assert Watchlist(tmp_path / "watchlist.json").ids("server") == [9, 2]
