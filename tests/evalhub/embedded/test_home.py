from concurrent.futures import ThreadPoolExecutor

import environ

from evalhub.embedded import home


def test_servers_named_in_the_environment_are_used(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://me@db.example.com/evals")
    monkeypatch.setenv("REDIS_URL", "redis://cache.example.com/1")
    assert (home.database_url(), home.redis_url()) == (
        "postgres://me@db.example.com/evals",
        "redis://cache.example.com/1",
    )


def test_asking_for_an_address_creates_nothing(monkeypatch):
    monkeypatch.setenv("EVALHUB_HOME", "/srv/No-Such-Folder")
    assert environ.Env.db_url_config(home.database_url())["HOST"] == "/srv/No-Such-Folder/postgres"
    assert home.redis_url() == "unix:///srv/No-Such-Folder/valkey/valkey.sock?db=0"
    assert not home.home().exists()


def test_the_default_home_follows_xdg(monkeypatch, tmp_path):
    monkeypatch.delenv("EVALHUB_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert home.home() == tmp_path.resolve() / "evalhub"


def test_commands_that_start_together_agree_on_one_private_key(monkeypatch, tmp_path):
    monkeypatch.delenv("SECRET_KEY")
    monkeypatch.setenv("EVALHUB_HOME", str(tmp_path / "new"))
    with ThreadPoolExecutor(8) as threads:
        (key,) = set(threads.map(lambda _: home.secret_key(), range(8)))
    assert len(key) >= 50
    assert [(path.name, path.stat().st_mode & 0o777) for path in home.home().iterdir()] == [("secret_key", 0o600)]
