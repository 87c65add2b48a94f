"""conda-forge packages, downloaded and unpacked by py-rattler."""

import asyncio
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from . import cache, lockfile, wheels
from .lockfile import FetchError, Pin

CHANNEL = "conda-forge"


def install(pins: list[Pin], prefix: Path) -> None:
    """Unpacks packages without rewriting their prefix, so every folder gets the same bytes."""
    _bootstrap()
    from rattler.package_streaming import extract

    with cache.scratch(lockfile.fingerprint(pins)) as folder:
        if missing := cache.missing(pins):
            asyncio.run(_download(missing, folder))
    for pin in pins:
        extract(cache.archive(pin), prefix)
        shutil.rmtree(prefix / "info")
    # Bazel can't take a folder with a dangling link as an input.
    for path in list(prefix.rglob("*")):
        if not path.exists():
            path.unlink()


def channel_url() -> str:
    """The channel's address, or that of the mirror in the user's conda settings."""
    import yaml
    from rattler import Channel

    settings: dict[str, Any] = {}
    for name in ("/etc/conda/.condarc", "~/.condarc", os.environ.get("CONDARC", "")):
        if (path := Path(name).expanduser()).is_file():
            settings |= yaml.safe_load(path.read_text()) or {}
    server = (
        os.environ.get("CONDA_CHANNEL_ALIAS")
        or settings.get("custom_channels", {}).get(CHANNEL)
        or settings.get("channel_alias")
    )
    return Channel(f"{server.rstrip('/')}/{CHANNEL}" if server else CHANNEL).base_url


def _bootstrap() -> None:
    """Makes the locked py-rattler and PyYAML importable."""
    pins = lockfile.read(lockfile.LOCKS / "bootstrap.lock")
    name = f"bootstrap-{lockfile.fingerprint(pins)}"
    sys.path.insert(0, str(cache.installed(name, lambda folder: wheels.install(pins, folder))))


async def _download(pins: list[Pin], folder: Path) -> None:
    from rattler import Client, Config
    from rattler.package_streaming import download_to_path

    client = Client.from_config(Config.load_from_default_locations("pixi"))
    channel = channel_url()
    slots = asyncio.Semaphore(8)

    async def download(pin: Pin) -> None:
        async with slots:
            try:
                await download_to_path(client, channel + pin.file, folder / pin.sha256)
            except (OSError, RuntimeError) as error:
                raise FetchError(f"could not download {pin.file}: {error}") from error
        cache.store(pin, folder / pin.sha256)

    # Let every download end first: rattler's threads must not outlive the event loop.
    for outcome in await asyncio.gather(*map(download, pins), return_exceptions=True):
        if outcome:
            raise outcome
