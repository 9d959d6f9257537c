import pytest

from perplexity_agent import Settings
from perplexity_agent.core.errors import SettingsError


@pytest.mark.parametrize(
    "url",
    [
        "http://api.example",
        "http://127.0.0.1.example",
        "https://u:p@api.example",
        "ftp://localhost",
        "api.example",
    ],
)
def test_the_key_goes_only_over_https_or_to_loopback(url):
    with pytest.raises(SettingsError, match="PERPLEXITY_BASE_URL"):
        Settings.load(base_url=url)


@pytest.mark.parametrize("url", ["https://api.example/v", "http://localhost:9", "http://[::1]:9"])
def test_usable_base_urls(url):
    assert Settings.load(base_url=url + "/").base_url == url


def test_a_path_whose_home_is_unknown_is_named():
    with pytest.raises(SettingsError, match=r"PERPLEXITY_STORE_PATH.*full path"):
        Settings.load(store_path="~no-such-user/store.db")
