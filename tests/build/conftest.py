"""A checkout whose locks name tiny packages, and the mirrors that serve them."""

import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

FAKE_BAZEL = {
    "bin/bazel-real": '#!/bin/sh\necho bazel "$@"\n',
    "share/bazel/install/key/build-label.txt": "7",
}


class Mirror(ThreadingHTTPServer):
    """A conda channel on loopback. While `flowing` is clear, each download stops halfway."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), MirrorHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requests = []
        self.halfway = threading.Event()
        self.flowing = threading.Event()
        self.flowing.set()


class MirrorHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server
        mirror.requests.append(self.path)
        if (body := mirror.files.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2])
        mirror.halfway.set()
        mirror.flowing.wait()
        self.wfile.write(body[len(body) // 2 :])


class Checkout:
    def __init__(self, root, mirror):
        self.root = root
        self.mirror = mirror
        self.home = root / "home"
        self.wheels = root / "wheels"
        self.locks = root / "third_party/locks"
        for folder in (self.home, self.wheels, self.locks):
            folder.mkdir(parents=True)
        shutil.copytree("tools/fetch", root / "tools/fetch")
        shutil.copy("tools/bazel", root / "tools")
        self.env = {
            "HOME": str(self.home),
            "CONDA_CHANNEL_ALIAS": mirror.url,
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_FIND_LINKS": str(self.wheels),
            "PIP_NO_INDEX": "1",
            # The test's own pip and py-rattler, so that the bootstrap lock can be empty.
            "PYTHONPATH": os.pathsep.join(p for p in sys.path if p.endswith("site-packages")),
        }
        self.lock("bootstrap")
        self.lock("bazel", self.publish_conda("bazel", FAKE_BAZEL))

    def lock(self, name, *lines):
        path = self.locks / f"{name}.lock"
        path.write_text("".join(lines))
        return path

    def publish_conda(self, name, files):
        """Serves a conda package, and returns its line for a lock."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:bz2") as tar:
            for path, text in {"info/index.json": "{}", **files}.items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(text), 0o755
                tar.addfile(member, io.BytesIO(text.encode()))
        file = f"linux-64/{name}-1-0.tar.bz2"
        self.mirror.files[f"/conda-forge/{file}"] = archive.getvalue()
        return f"{hashlib.sha256(archive.getvalue()).hexdigest()}  {file}\n"

    def publish_wheel(self, name, version, files):
        """Puts a wheel where pip looks, and returns its line for a lock."""
        path = self.wheels / f"{name}-{version}-py3-none-any.whl"
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(path, "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")
            for member, text in files.items():
                wheel.writestr(member, text)
        return f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"

    def start(self, *args):
        return subprocess.Popen(
            [sys.executable, *args],
            cwd=self.root / "tools",
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def output(self, *args):
        process = self.start(*args)
        stdout, stderr = process.communicate()
        assert process.returncode == 0, stderr
        return stdout.strip()

    def error(self, *args):
        process = self.start(*args)
        _, stderr = process.communicate()
        assert process.returncode == 1
        assert "Traceback" not in stderr
        return stderr


@pytest.fixture
def mirror():
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.flowing.set()
        server.shutdown()


@pytest.fixture
def checkout(tmp_path, mirror):
    return Checkout(tmp_path, mirror)
