import pytest

PACKAGE = "/conda-forge/linux-64/bazel-1-0.tar.bz2"


def test_installs_bazel_and_hands_it_the_arguments(checkout):
    assert checkout.output("bazel", "build", "//a:b").endswith(" build //a:b")


def test_version_gets_no_startup_options(checkout):
    assert checkout.output("bazel", "--version") == "bazel --version"


def test_second_run_needs_no_network(checkout, mirror):
    checkout.output("bazel", "info")
    mirror.files.clear()
    assert checkout.output("bazel", "info").endswith(" info")
    assert mirror.requests == [PACKAGE]


def test_wrong_hash_is_refused_and_not_kept(checkout, mirror):
    genuine = mirror.files[PACKAGE]
    mirror.files[PACKAGE] = b"something else"
    message = checkout.error("bazel", "info")
    assert "bazel-1-0.tar.bz2 has sha256" in message
    assert (checkout.locks / "bazel.lock").read_text()[:64] in message

    mirror.files[PACKAGE] = genuine
    assert checkout.output("bazel", "info").endswith(" info")


def test_missing_package_is_named(checkout, mirror):
    mirror.files.clear()
    assert "could not download linux-64/bazel-1-0.tar.bz2" in checkout.error("bazel", "info")


def test_killed_first_run_leaves_nothing_broken(checkout, mirror):
    mirror.flowing.clear()
    first = checkout.start("bazel", "info")
    assert mirror.halfway.wait(60)
    first.kill()
    first.communicate()
    mirror.flowing.set()

    assert checkout.output("bazel", "info").endswith(" info")
    assert not [path for path in checkout.home.glob(".cache/opwright/scratch/*") if path.is_dir()]


def test_concurrent_first_runs_share_one_download(checkout, mirror):
    mirror.flowing.clear()
    runs = [checkout.start("bazel", "info") for _ in range(4)]
    assert mirror.halfway.wait(60)
    mirror.flowing.set()

    assert all(run.communicate()[0].endswith(" info\n") for run in runs)
    assert mirror.requests == [PACKAGE]


@pytest.mark.parametrize("setting", ["channel_alias: {}", "custom_channels:\n  conda-forge: {}/"])
def test_mirror_in_condarc_is_used(checkout, mirror, setting):
    del checkout.env["CONDA_CHANNEL_ALIAS"]
    (checkout.home / ".condarc").write_text(setting.format(mirror.url))
    checkout.output("bazel", "info")
    assert mirror.requests == [PACKAGE]


@pytest.mark.parametrize(
    ("pretence", "message"),
    [
        ("platform.system = lambda: 'Darwin'", "only on Linux x86_64, and this is Darwin x86_64"),
        ("platform.machine = lambda: 'aarch64'", "only on Linux x86_64, and this is Linux aarch64"),
        ("platform.libc_ver = lambda: ('glibc', '2.17')", "needs glibc 2.28 or newer"),
        ("platform.libc_ver = lambda: ('', '')", "needs glibc 2.28 or newer"),
        ("sys.version_info = (3, 14, 0)", "needs Python 3.15 or newer"),
    ],
)
def test_other_machine_is_refused_before_any_download(checkout, mirror, pretence, message):
    code = f"import platform, runpy, sys; {pretence}; runpy.run_path('bazel', run_name='__main__')"
    assert message in checkout.error("-c", code)
    assert not mirror.requests


def test_malformed_lock_is_located(checkout):
    checkout.lock("bazel", "<<<<<<< HEAD\n")
    assert "bazel.lock:1: expected a sha256" in checkout.error("bazel", "info")


def test_mirror_in_pixis_configuration_is_used(checkout, mirror):
    checkout.env["CONDA_CHANNEL_ALIAS"] = f"{mirror.url}/original"
    config = checkout.home / ".pixi/config.toml"
    config.parent.mkdir()
    config.write_text(f'[mirrors]\n"{mirror.url}/original" = ["{mirror.url}"]\n')
    checkout.output("bazel", "info")
    assert mirror.requests == [PACKAGE]
