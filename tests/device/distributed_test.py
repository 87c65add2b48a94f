from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.device import support

WORKER = "from tests.device import distributed_worker; distributed_worker.main(); print('done')"


@pytest.mark.parametrize("backend", ["gloo", ""])
def test_two_processes_on_loopback(tmp_path, backend):
    def run(rank):
        return support.run_python(
            WORKER, rank, (tmp_path / "store").as_uri(), backend, GLOO_SOCKET_IFNAME="lo"
        )

    with ThreadPoolExecutor(2) as pool:
        assert [printed.split()[-1] for printed in pool.map(run, range(2))] == ["done", "done"]
