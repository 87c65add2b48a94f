import shutil

FETCH = ("-m", "fetch")


def test_conda_packages_share_a_prefix(checkout, tmp_path):
    lines = [checkout.publish_conda(name, {f"bin/{name}": name}) for name in "ab"]
    checkout.output(*FETCH, "conda", checkout.lock("tools", *lines), tmp_path / "prefix")
    assert {path.name for path in (tmp_path / "prefix").rglob("*")} == {"bin", "a", "b"}


def test_wheel_is_unpacked_as_pip_would(checkout, tmp_path):
    files = {"a.py": "top", "a-1.data/platlib/b.py": "relocated"}
    lock = checkout.lock("a", checkout.publish_wheel("a", "1", files))
    checkout.output(*FETCH, "wheels", lock, tmp_path / "site")
    assert (tmp_path / "site/a.py").read_text() == "top"
    assert (tmp_path / "site/b.py").read_text() == "relocated"
    assert len({path.stat().st_mtime for path in tmp_path.glob("site/*.py")}) == 1


def test_wheel_is_downloaded_once(checkout, tmp_path):
    lock = checkout.lock("a", checkout.publish_wheel("a", "1", {"a.py": ""}))
    checkout.output(*FETCH, "wheels", lock, tmp_path / "first")
    shutil.rmtree(checkout.wheels)
    checkout.output(*FETCH, "wheels", lock, tmp_path / "second")
    assert (tmp_path / "second/a.py").exists()


def test_wheel_with_a_wrong_hash_is_refused(checkout, tmp_path):
    line = checkout.publish_wheel("a", "1", {"a.py": "locked"})
    checkout.publish_wheel("a", "1", {"a.py": "changed"})
    message = checkout.error(*FETCH, "wheels", checkout.lock("a", line), tmp_path / "site")
    assert f"Expected sha256 {line[:64]}" in message
    assert not (tmp_path / "site").exists()
