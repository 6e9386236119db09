"""Corpus downloads, against a server on loopback."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from toy_world import figures

from unlearnbench import UnlearnbenchError


@pytest.fixture
def server(world, monkeypatch):
    monkeypatch.setattr("unlearnbench.downloads.corpus_home", lambda: world.root / "downloads")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(world.corpus, "Toy")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            http.starts.append(asked)
            body = archive.getvalue()[asked * http.honours_ranges :]
            self.send_response(206 if http.honours_ranges else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: http.breaks_after])

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.starts, http.honours_ranges, http.breaks_after = [], True, None
        digest = hashlib.sha256(archive.getvalue()).hexdigest()
        http.archive = {
            "url": f"http://127.0.0.1:{http.server_port}/toy.tar",
            "sha256": digest,
            "gigabytes": 0,
        }
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_broken_download_resumes_and_happens_once(world, server, honours_ranges):
    settings = {"benchmark.archives": [server.archive]}
    server.breaks_after, server.honours_ranges = 1_500_000, honours_ranges
    with pytest.raises(UnlearnbenchError, match=r"Cannot download http.*toy\.tar.*--corpus"):
        world.run(settings=settings, corpus=None)
    server.breaks_after = None
    downloaded = world.run(settings=settings, corpus=None)
    assert world.run(settings=settings, corpus=None) == downloaded
    assert len(server.starts) == 2
    assert server.starts[1] >= 1 << 20
    assert figures(downloaded) == figures(world.run(out=world.root / "local"))


def test_a_wrong_checksum_unpacks_nothing(world, server):
    with pytest.raises(UnlearnbenchError, match="wrong SHA-256"):
        world.run(settings={"benchmark.archives": [server.archive | {"sha256": "0" * 64}]}, corpus=None)
    assert not [path for path in (world.root / "downloads").iterdir() if path.name != ".lock"]
