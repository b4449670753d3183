"""Tells a repository rule where the files of a lock are, so that Bazel's downloader can get them.

pip and rattler fetch what is left out, and whatever Bazel fails to get. A URL with credentials is
left out, since Bazel prints the URLs that fail.
"""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from tools.bootstrap import conda
from tools.bootstrap.process import exit_on_setup_error, run

# pip has no command that prints it. This runs on the pinned Python, whose pip is locked too.
_INDEX = """
from pip._internal.commands import create_command
options, _ = create_command("install").parse_args([])
print("" if options.no_index else options.index_url)
"""


def listing(lock: str, base: str) -> list[dict[str, str]]:
    """Each file's name and hash, with its `url`, or for a wheel the `page` that links to it."""
    parts = urlsplit(base)
    if not parts.scheme or "@" in parts.netloc or "/t/" in parts.path:  # conda's form of a token
        return []
    found = []
    for locked in map(json.loads, lock.splitlines()):
        name, root = locked["path"].rpartition("/")[2], base.rstrip("/")
        if name.endswith(".whl"):
            place = {"page": f"{root}/{name.partition('-')[0].replace('_', '-').lower()}/"}
        else:
            place = {"url": f"{root}/{locked['path']}"}
        found.append({"name": name, "sha256": locked["sha256"], **place})
    return found


def link_to(name: str, page: str, page_url: str) -> str:
    """The URL of a file on an index's page, or nothing."""
    links: list[str] = []

    class Links(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            links.append(urldefrag(urljoin(page_url, dict(attrs).get("href"))).url)

    Links().feed(page)
    return next((url for url in links if unquote(urlsplit(url).path).endswith(f"/{name}")), "")


if __name__ == "__main__":
    with exit_on_setup_error():
        match sys.argv[1:]:
            case ["list", "wheels", python]:
                index = run(python, "-E", "-B", "-c", _INDEX).strip()
                print(json.dumps(listing(conda.read_lock("wheels"), index)))
            case ["list", lock]:
                print(json.dumps(listing(conda.read_lock(lock), conda.channel_url())))
            case ["link", name, page, page_url]:
                print(link_to(name, Path(page).read_text("utf-8", "replace"), page_url))
            case _:
                sys.exit("usage: downloads list LOCK [INTERPRETER] | link NAME FILE URL")
